"""What one frame shows of the vines that it has been matched with."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from vine_seg_ros.core.arrays import Array
from vine_seg_ros.core.instances import Instances
from vine_seg_ros.core.outlook import Outlook
from vine_seg_ros.core.poses import IDENTITY, Pose, moved, turned
from vine_seg_ros.core.vines import Trunk
from vine_seg_ros.perception.locating import HIDDEN, Located
from vine_seg_ros.perception.sighted import Sighted


@dataclass(frozen=True, eq=False)
class Sighting:
    """`rows` are the instances of `vines`. Their bases already take this frame into account."""

    found: Instances
    located: Located
    outlook: Outlook
    robot: Pose  # in the vines' frame
    rows: list[int]
    vines: list[Sighted]

    @cached_property
    def _camera(self) -> Pose:
        return self.robot @ self.outlook.mount

    @cached_property
    def _bases(self) -> Array:
        return np.array([each.base for each in self.vines])

    @cached_property
    def _distances(self) -> Array:
        distances: Array = np.hypot(*(self._bases - self._camera[:3, 3])[:, :2].T)
        return distances

    def note(self) -> None:
        """Give each vine its box in space, by which it will be expected, and its diameter."""
        boxes, lens, place = self.found.boxes[self.rows], self.outlook.lens, self._camera[:3, 3]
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
        located, rows, target = self.located, self.rows, self.outlook.target
        # Without depth, a trunk is as far away all the way up as its base is.
        flat = self.outlook.mount[:3, 3] + located.rays[rows] * self._distances[:, None, None]
        lines = np.where(located.by_depth[rows, None, None], located.centre_lines[rows], flat)
        heights = (moved(self.robot, lines[:, (0, -1)])[..., 2] - self._bases[:, 2:]).tolist()
        onward = IDENTITY if target is self.robot else target @ np.linalg.inv(self.robot)
        covariances = turned(onward, np.array([v.covariance + v.lasting for v in self.vines]))
        bases, lines = moved(onward, self._bases), moved(target, lines)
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
