"""Settings for reading, apart from the code that is slow to import."""

from dataclasses import dataclass

from vine_seg_ros.core.settings import setting
from vine_seg_ros.messages.settings import GroundSettings


@dataclass(frozen=True)
class MapSettings(GroundSettings):
    """What `--map` reads besides the images."""

    depth: str = setting(
        "", "The depth topic, or `none`; by default the one that is aligned to the images."
    )
    camera_info: str = setting("", "The CameraInfo topic; by default the one beside the images.")
