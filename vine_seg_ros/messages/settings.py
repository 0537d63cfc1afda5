"""The settings that locating has in the node and in bags alike."""

from dataclasses import dataclass

from vine_seg_ros.core.settings import Settings, setting


@dataclass(frozen=True)
class GroundSettings(Settings):
    """How an image is tied to the ground."""

    odom_frame: str = setting("odom", "A frame that neither moves nor jumps, for tracking.")
    ground_frame: str = setting(
        "",
        "A level frame on the robot; by default `base_footprint`, or else `base_link`, "
        "or else the frame of the positions.",
    )
    ground_offset: float = setting(
        0.0, "Metres by which that frame is above the ground.", limits=(-10, 10)
    )
    rectified: str = setting(
        "auto",
        "Whether the images are rectified; `auto` says so if their topic has `image_rect` in it.",
        choices=("auto", "raw", "rectified"),
    )
