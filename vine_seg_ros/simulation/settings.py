"""The settings of `vine-seg render`."""

from dataclasses import dataclass

from vine_seg_ros.core.settings import Settings, setting


@dataclass(frozen=True)
class RenderSettings(Settings):
    """What is rendered."""

    seed: int = setting(0, "Chooses the vineyard.", limits=(0, 2**31))
    frames: int = setting(90, "How many frames.", limits=(1, 1_000_000))
    width: int = setting(640, "Pixels.", limits=(64, 4096))
    height: int = setting(480, "Pixels.", limits=(64, 4096))
    distance: float = setting(1.3, "Metres from the camera to the row.", limits=(0.2, 1.9))
    speed: float = setting(0.5, "Metres a second, at 15 frames a second.", limits=(0, 10))
    noisy: bool = setting(
        False, "Give the depth noise, holes and bleeding edges, and let the odometry drift."
    )
    stills: bool = setting(
        False, "Write images with COCO masks, each from another vineyard and viewpoint."
    )
    posts: bool = setting(False, "With `stills`: label the posts and stakes too.")
