"""The parameters that only the `labeller` node has."""

from dataclasses import dataclass

from vine_seg_ros.core.settings import Settings, setting


@dataclass(frozen=True)
class LabellerSettings(Settings):
    """Where the `labeller` node keeps frames, and where it gets them."""

    project: str = setting(
        "~/vine_seg_project", "The project's folder, which is made if need be.", fixed=True
    )
    recording: str = setting("", "A recording from which `~/label` first collects.", fixed=True)
    topic: str = setting("", "The recording's image topic, if it has several.", fixed=True)
    count: int = setting(
        50, "How many frames to pick from it; 0 takes all.", limits=(0, 10_000), fixed=True
    )
    compressed: bool = setting(False, "Take CompressedImage from `image/compressed`.", fixed=True)
    log_period: float = setting(
        0.0,
        "Seconds between frames that are logged automatically, if they differ enough; 0 is never.",
        limits=(0, 86400),
        fixed=True,
    )
    max_gigabytes: float = setting(
        10.0, "Logging stops when the project's frames reach this.", limits=(0, 1e5), fixed=True
    )
    idle_seconds: float = setting(
        120.0,
        "The model is released this long after the last click.",
        limits=(1, 86400),
        fixed=True,
    )
