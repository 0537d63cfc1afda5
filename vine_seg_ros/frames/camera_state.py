"""From where a frame was taken."""

from dataclasses import dataclass

from vine_seg_ros.core.arrays import Array
from vine_seg_ros.geometry.camera_model import CameraModel
from vine_seg_ros.geometry.poses import Pose


@dataclass(frozen=True, eq=False)
class CameraState:
    """All at the frame's stamp. The robot's own frame has z up, and the ground at z = 0."""

    lens: CameraModel
    mount: Pose  # of the optical frame, on the robot
    odometry: Pose | None  # of the robot, in a frame that stands still
    target: Pose  # of the robot, in the frame that results are wanted in
    target_frame: str = "odom"
    depth: Array | None = None  # with the frame's shape; `metres` interprets its values
