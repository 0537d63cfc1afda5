"""What one frame shows of the vines that it has been matched with."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from vine_seg_ros.core.arrays import Array
from vine_seg_ros.frames.camera_state import CameraState
from vine_seg_ros.frames.instances import Instances
from vine_seg_ros.frames.vines import Trunk
from vine_seg_ros.geometry.poses import IDENTITY, Pose, rotate_covariance, transform_points
from vine_seg_ros.tracking.landmark import Landmark
from vine_seg_ros.tracking.localisation import HIDDEN, Located


@dataclass(frozen=True, eq=False)
class Observation:
    """`rows` are the instances of `vines`. Their bases already take this frame into account."""

    found: Instances
    located: Located
    camera_state: CameraState
    robot: Pose  # in the vines' frame
    rows: list[int]
    vines: list[Landmark]

    @cached_property
    def _camera(self) -> Pose:
        return self.robot @ self.camera_state.camera_in_robot

    @cached_property
    def _bases(self) -> Array:
        return np.array([each.base for each in self.vines])

    @cached_property
    def _distances(self) -> Array:
        distances: Array = np.hypot(*(self._bases - self._camera[:3, 3])[:, :2].T)
        return distances

    def note(self) -> None:
        """Give each vine its box in space, by which it will be expected, and its diameter."""
        boxes, lens, place = (
            self.found.boxes[self.rows],
            self.camera_state.camera_model,
            self._camera[:3, 3],
        )
        ends = np.empty((len(boxes), 2, 2))
        ends[..., 0], ends[..., 1] = (boxes[:, :1] + boxes[:, 2:3]) / 2, boxes[:, 1::2]
        rays = lens.rays(ends) @ self._camera[:3, :3].T
        depths = self._distances[:, None] / np.hypot(rays[..., 0], rays[..., 1])
        outlines = place + rays * depths[..., None]
        widths = ((boxes[:, 2] - boxes[:, 0]) * depths.sum(1) / (2 * lens.focal[0])).tolist()
        weights = (self.located.diameter_weights * self.located.known).tolist()
        diameters, distances = self.located.diameters.tolist(), self._distances.tolist()
        for number, (row, vine) in enumerate(zip(self.rows, self.vines, strict=True)):
            vine.outline, vine.width = outlines[number], widths[number]
            if distances[number] < vine.closest:
                vine.closest, vine.seen_from = distances[number], place
            if weights[row] > 0:
                vine.diameter_sum += weights[row] * diameters[row]
                vine.diameter_weight += weights[row]

    def trunks(self) -> list[Trunk]:
        """In the target frame."""
        located, rows, target = self.located, self.rows, self.camera_state.robot_in_target
        # Without depth, a trunk is as far away all the way up as its base is.
        flat = (
            self.camera_state.camera_in_robot[:3, 3]
            + located.rays[rows] * self._distances[:, None, None]
        )
        lines = np.where(located.by_depth[rows, None, None], located.centre_lines[rows], flat)
        heights = (
            transform_points(self.robot, lines[:, (0, -1)])[..., 2] - self._bases[:, 2:]
        ).tolist()
        onward = IDENTITY if target is self.robot else target @ np.linalg.inv(self.robot)
        covariances = rotate_covariance(
            onward, np.array([v.covariance + v.lasting for v in self.vines])
        )
        bases, lines = transform_points(onward, self._bases), transform_points(target, lines)
        outside, distances = located.outside.tolist(), self._distances.tolist()
        return [
            Trunk(
                id=vine.id,
                base=bases[number],
                diameter=vine.diameter,
                index=row,
                covariance=covariances[number],
                height=max(heights[number][0], 0.0),
                distance=distances[number],
                centre_line=lines[number],
                flag="outside" if outside[row] else "hidden" * (heights[number][1] > HIDDEN),
            )
            for number, (row, vine) in enumerate(zip(rows, self.vines, strict=True))
        ]
