"""Settings of the workflows, apart from the code that is slow to import."""

from dataclasses import dataclass

from vine_seg_ros.core.settings import Settings, setting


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


@dataclass(frozen=True)
class EvaluateSettings(Settings):
    """Which boxes count towards recall and precision."""

    confidence: float = setting(
        -1.0,
        "The lowest score that is kept; below 0, the model's threshold that `segment` recorded.",
        limits=(-1, 1),
    )
    match_iou: float = setting(
        0.5, "The IoU from which a box matches an object. It does not affect AP.", limits=(0.01, 1)
    )


@dataclass(frozen=True)
class CollectSettings(Settings):
    """Which frames join a project."""

    count: int = setting(
        0, "How many sharp and varied frames to pick; 0 takes every frame.", limits=(0, 10_000)
    )


@dataclass(frozen=True)
class ExportSettings(Settings):
    """What leaves a project, and how."""

    format: str = setting(
        "coco",
        "The format to write.",
        choices=("coco", "yolo", "yolo-boxes", "voc", "labelme", "masks", "crops", "bag"),
    )
    include_proposed: bool = setting(False, "Also the frames whose labels nobody has reviewed.")
