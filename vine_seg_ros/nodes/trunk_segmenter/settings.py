"""This node's own parameters. The pipeline's settings are parameters too."""

import re
from dataclasses import dataclass

from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.core.settings import Settings, setting
from vine_seg_ros.messages.results import OVERLAY_WIDTH
from vine_seg_ros.messages.settings import GroundSettings
from vine_seg_ros.tracking.target_selector import MODES

MAX_CAMERAS = 16


@dataclass(frozen=True)
class NodeSettings(Settings):
    """What the node listens to, and how much it publishes."""

    segment: str = setting("all", "Which trunks get a mask.", choices=MODES)
    compressed: bool = setting(False, "Take CompressedImage from `image/compressed`.")
    cameras: tuple[str, ...] = setting(
        (), "Names of cameras that share the model; each gets its own topics.", fixed=True
    )
    overlay_rate: float = setting(5.0, "The overlay's highest rate, in hertz.", limits=(0.1, 1000))
    overlay_width: int = setting(
        OVERLAY_WIDTH, "The overlay's greatest width in pixels.", limits=(64, 16384)
    )
    autostart: bool = setting(
        True, "Configure and activate at start; turn it off under a lifecycle manager.", fixed=True
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        valid = {name for name in self.cameras if re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII)}
        if not len(self.cameras) == len(valid) <= MAX_CAMERAS:
            raise VineSegError(
                f"cameras must be up to {MAX_CAMERAS} different names of letters, digits and _, "
                f"not {list(self.cameras)}"
            )


@dataclass(frozen=True)
class PositionSettings(GroundSettings):
    """The frame in which positions are published, and how long they wait for their inputs."""

    target_frame: str = setting("odom", "The frame of the 3D outputs.")
    max_wait: float = setting(
        0.2, "How long 3D outputs wait for late depth and TF, in seconds.", limits=(0, 1)
    )
