"""The settings of `segment --map` and `play`, apart from the code that is slow to import."""

from dataclasses import dataclass

from vine_seg_ros.core.settings import Settings, setting
from vine_seg_ros.messages.settings import GroundSettings


@dataclass(frozen=True)
class MapSettings(GroundSettings):
    """What `--map` reads besides the images."""

    depth: str = setting(
        "", "The depth topic, or `none`; by default the one that is aligned to the images."
    )
    camera_info: str = setting("", "The CameraInfo topic; by default the one beside the images.")


@dataclass(frozen=True)
class PlaySettings(Settings):
    """How a recording is published."""

    topic: str = setting("", "A bag's image topic, if it has several in colour.")
    speed: float = setting(
        1.0,
        "A factor on the recording's own pace; still images come at 2 a second.",
        limits=(0.01, 1000),
    )
    loop: bool = setting(False, "Start again at the end.")
    clock: bool = setting(
        False, "Publish the recording's time on `/clock`, for nodes with `use_sim_time`."
    )
    wait: float = setting(
        5.0, "The most seconds to wait for a subscriber before the first frame.", limits=(0, 86400)
    )
