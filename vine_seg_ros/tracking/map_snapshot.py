"""What association needs to know of the landmark map, as a copy that any thread may read."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from vine_seg_ros.core.arrays import Array
from vine_seg_ros.frames.camera_state import CameraState
from vine_seg_ros.geometry.boxes import clip_boxes

MIN_DEPTH = 0.05  # metres in front of the camera, for a landmark to be projected


@dataclass(frozen=True, eq=False)
class MapSnapshot:
    """The map after one frame. Nothing in it is changed afterwards."""

    ids: tuple[int, ...] = ()  # of the landmarks, in the order of the two arrays
    box_ends: Array = field(default_factory=lambda: np.zeros((0, 2, 3)))  # see `Landmark`
    box_widths: Array = field(default_factory=lambda: np.zeros(0))
    aliases: Mapping[int, int] = field(default_factory=dict)  # see `LandmarkMap`
    rejected: tuple[int, ...] = ()
    distances: Mapping[int, float] = field(default_factory=dict)  # by id, of that frame's trunks

    def predict_boxes(self, camera_state: CameraState) -> dict[int, Array]:
        """By id, the box of each landmark that should be in view; none without odometry."""
        if camera_state.robot_in_odom is None or not self.ids:
            return {}
        model = camera_state.camera_model
        camera = camera_state.robot_in_odom @ camera_state.camera_in_robot
        ends = (self.box_ends - camera[:3, 3]) @ camera[:3, :3]  # in the optical frame
        in_front = ends[..., 2].min(1) > MIN_DEPTH
        ends[~in_front] = 1  # any point that can be projected
        pixels = model.project(ends.reshape(-1, 3)).reshape(-1, 2, 2)
        half_width = self.box_widths * model.focal[0] / ends[..., 2].sum(1)  # twice the mean depth
        x, top, bottom = pixels[..., 0].mean(1), pixels[:, 0, 1], pixels[:, 1, 1]
        boxes = clip_boxes(np.array([x - half_width, top, x + half_width, bottom]).T, model.shape)
        in_view = in_front & (boxes[:, 2:] > boxes[:, :2]).all(1)
        return {self.ids[index]: boxes[index] for index in in_view.nonzero()[0].tolist()}
