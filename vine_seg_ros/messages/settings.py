"""The settings for 3D positions that the node and `segment --map` share."""

from dataclasses import dataclass

from vine_seg_ros.core.settings import Settings, setting


@dataclass(frozen=True)
class GroundSettings(Settings):
    """Which TF frames and which calibration relate an image to the ground."""

    odom_frame: str = setting("odom", "A frame that neither moves nor jumps, for tracking.")
    ground_frame: str = setting(
        "",
        "A frame on the robot with z up; by default `base_footprint`, or else `base_link`, "
        "or else the frame that positions are given in.",
    )
    ground_offset: float = setting(
        0.0, "The height of the ground frame above the ground, in metres.", limits=(-10, 10)
    )
    rectified: str = setting(
        "auto",
        "Whether the images are rectified; `auto` assumes so if their topic contains `image_rect`.",
        choices=("auto", "raw", "rectified"),
    )
