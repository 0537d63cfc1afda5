"""The calibration, pose and depth that belong to one image."""

from dataclasses import dataclass

from vine_seg_ros.core.arrays import Array
from vine_seg_ros.geometry.camera_model import CameraModel
from vine_seg_ros.geometry.poses import Pose


@dataclass(frozen=True, eq=False)
class CameraState:
    """What is needed to turn an image's pixels into positions, all at the image's stamp.

    The robot frame is the `ground_frame` setting, lowered by `ground_offset`: z is up, and the
    ground is at z = 0. The odometry frame is fixed in the world, and the target frame is the one
    in which results are given.
    """

    camera_model: CameraModel
    camera_in_robot: Pose  # of the optical frame
    robot_in_odom: Pose | None  # None if TF has no odometry frame
    robot_in_target: Pose
    target_frame: str = "odom"
    depth: Array | None = None  # (height, width) of the image; `metres` converts its values
