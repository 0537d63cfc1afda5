"""Combines one frame's observations with the landmarks that they were matched with."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from vine_seg_ros.core.arrays import Array
from vine_seg_ros.frames.camera_state import CameraState
from vine_seg_ros.frames.instances import Instances
from vine_seg_ros.frames.vines import Trunk
from vine_seg_ros.geometry.poses import IDENTITY, Pose, rotate_covariance, transform_points
from vine_seg_ros.tracking.landmark import Landmark
from vine_seg_ros.tracking.localisation import HIDDEN_HEIGHT, Observations


@dataclass(frozen=True, eq=False)
class MatchedFrame:
    """A frame after the Kalman update. Instance `indices[i]` shows `landmarks[i]`."""

    found: Instances
    observations: Observations
    camera_state: CameraState
    robot: Pose  # in the landmarks' frame
    indices: list[int]
    landmarks: list[Landmark]

    @cached_property
    def _camera(self) -> Pose:
        """The optical frame, in the landmarks' frame."""
        return self.robot @ self.camera_state.camera_in_robot

    @cached_property
    def _bases(self) -> Array:
        return np.array([each.base for each in self.landmarks])

    @cached_property
    def _distances(self) -> Array:
        """Horizontal, from the camera to each filtered base."""
        distances: Array = np.hypot(*(self._bases - self._camera[:3, 3])[:, :2].T)
        return distances

    def update_shapes(self) -> None:
        """Update each landmark's diameter, its closest view, and its box in 3D.

        The box is back-projected to the base's horizontal distance, so that it can be projected
        into later frames.
        """
        boxes, model = self.found.boxes[self.indices], self.camera_state.camera_model
        camera_position = self._camera[:3, 3]
        pixels = np.empty((len(boxes), 2, 2))  # the middles of the top and bottom edges
        pixels[..., 0], pixels[..., 1] = (boxes[:, :1] + boxes[:, 2:3]) / 2, boxes[:, 1::2]
        rays = model.rays(pixels) @ self._camera[:3, :3].T
        depths = self._distances[:, None] / np.hypot(rays[..., 0], rays[..., 1])
        ends = camera_position + rays * depths[..., None]
        widths = ((boxes[:, 2] - boxes[:, 0]) * depths.sum(1) / (2 * model.focal[0])).tolist()
        weights = (self.observations.diameter_weights * self.observations.valid).tolist()
        diameters, distances = self.observations.diameters.tolist(), self._distances.tolist()
        for pair, (index, landmark) in enumerate(zip(self.indices, self.landmarks, strict=True)):
            landmark.box_ends, landmark.box_width = ends[pair], widths[pair]
            if distances[pair] < landmark.closest_distance:
                landmark.closest_distance = distances[pair]
                landmark.closest_camera = camera_position
            if weights[index] > 0:
                landmark.diameter_sum += weights[index] * diameters[index]
                landmark.diameter_weight += weights[index]

    def trunks(self) -> list[Trunk]:
        """The filtered bases and diameters with this frame's centre lines, in the target frame."""
        observed, indices, state = self.observations, self.indices, self.camera_state
        # Without depth, a trunk is taken to be as far away all the way up as its base is.
        upright = (
            state.camera_in_robot[:3, 3] + observed.rays[indices] * self._distances[:, None, None]
        )
        lines = np.where(
            observed.from_depth[indices, None, None], observed.centre_lines[indices], upright
        )
        heights = transform_points(self.robot, lines[:, (0, -1)])[..., 2] - self._bases[:, 2:]
        tops, bottoms = heights.T.tolist()  # of what is visible, above the base

        robot_in_target = state.robot_in_target
        same_frame = robot_in_target is self.robot
        to_target = IDENTITY if same_frame else robot_in_target @ np.linalg.inv(self.robot)
        covariances = rotate_covariance(
            to_target, np.array([each.covariance + each.bias_covariance for each in self.landmarks])
        )
        bases = transform_points(to_target, self._bases)
        lines = transform_points(robot_in_target, lines)
        outside, distances = observed.base_outside.tolist(), self._distances.tolist()
        return [
            Trunk(
                id=landmark.id,
                base=bases[pair],
                diameter=landmark.diameter,
                index=index,
                covariance=covariances[pair],
                height=max(tops[pair], 0.0),
                distance=distances[pair],
                centre_line=lines[pair],
                flag="outside" if outside[index] else "hidden" * (bottoms[pair] > HIDDEN_HEIGHT),
            )
            for pair, (index, landmark) in enumerate(zip(indices, self.landmarks, strict=True))
        ]
