"""DropClick's settings."""

from dataclasses import dataclass

from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.core.settings import Settings, setting

SIZES = ("tiny", "small", "base-plus", "large")


@dataclass(frozen=True)
class WeightSettings(Settings):
    """Which SAM 2.1 the labeller starts from."""

    weights: str = setting(
        "",
        f"SAM 2.1's size ({', '.join(SIZES)}) or a folder with it; by default the one that the "
        "project was taught with, or tiny.",
        fixed=True,
    )


@dataclass(frozen=True)
class TeachSettings(Settings):
    """How the labeller learns."""

    steps: int = setting(3000, "Optimiser steps.", limits=(1, 1_000_000), fixed=True)
    resolution: int = setting(
        0,
        "Frames are encoded with this many pixels, squared; 0 suits it to the objects' size.",
        limits=(0, 1024),
        fixed=True,
    )
    seed: int = setting(
        0, "Seeds the new layers and the augmentation.", limits=(0, 2**31), fixed=True
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if 0 < self.resolution < 128:
            raise VineSegError(f"resolution must be 0, or at least 128, not {self.resolution}")


@dataclass(frozen=True)
class LabelSettings(Settings):
    """Which unclicked objects are proposed."""

    threshold: float = setting(
        0.6, "The lowest object score of a taught labeller's proposals.", limits=(0, 1), fixed=True
    )
