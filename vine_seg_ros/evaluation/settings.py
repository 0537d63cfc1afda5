"""The settings of `vine-seg evaluate`."""

from dataclasses import dataclass

from vine_seg_ros.core.settings import Settings, setting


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
