"""Training's settings, apart from the code that needs torch."""

from dataclasses import dataclass

from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.core.settings import Settings, setting

UNTRAINED = ("imagenet", "random")
RECIPES = {"detector": (7000, 16), "segmenter": (1500, 32)}  # steps and batch size
DECODERS = ("unet++", "manet", "deeplabv3+", "pan", "linknet", "fpn", "psp")
ENCODERS = ("mobilenetv2", "efficientnet-b0")
ARCHITECTURES = ("ours", *(f"{decoder}_{encoder}" for decoder in DECODERS for encoder in ENCODERS))


@dataclass(frozen=True)
class TrainSettings(Settings):
    """How one network is trained."""

    steps: int = setting(
        0,
        "Optimiser steps; 0 is 7,000 for the detector and 1,500 for the segmenter.",
        limits=(0, 10_000_000),
    )
    batch_size: int = setting(
        0, "Samples in a step; 0 is 16 for the detector and 32 for the segmenter.", limits=(0, 1024)
    )
    seed: int = setting(0, "Seeds the new layers and the augmentation.", limits=(0, 2**31))
    hold_out: tuple[str, ...] = setting(
        (),
        "A scene, or a pattern of file names, to score on instead of training on. "
        "A YOLO data set's val and test splits are always held out.",
    )
    start_from: str = setting(
        "imagenet", "Initial weights: `imagenet`, `shipped`, a model folder, or `random`."
    )
    frozen_stages: int = setting(
        0,
        "The encoder's first stages that are not trained. One saves a quarter of the time.",
        limits=(0, 4),
    )
    augment: str = setting(
        "strong",
        "How much the detector's images are varied; `mild` fits a trained one closer to them, "
        "and `pasted` also puts masked objects, thin and thick, on other ground, and posts among "
        "trunks.",
        choices=("strong", "mild", "pasted"),
    )
    default_class: tuple[str, ...] = setting(
        (), "A class that the detector reports unless others are asked for; by default all."
    )
    distil: bool = setting(
        False,
        "Also teach the detector to predict DINOv2's features (feature distillation).",
    )
    blend: float = setting(
        0.0,
        "The share of the initial model's weights in the result, against overfitting. "
        "A finished run can be blended anew.",
        limits=(0, 1),
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.blend and self.start_from in UNTRAINED:
            raise VineSegError("--blend needs a trained model in --start-from")


@dataclass(frozen=True)
class CompareSettings(Settings):
    """How the segmenters' architectures are compared."""

    steps: int = setting(1500, "Optimiser steps for each.", limits=(1, 10_000_000))
    batch_size: int = setting(32, "Crops in a step.", limits=(2, 1024))
    hold_out: tuple[str, ...] = setting((), "A scene, or a pattern of file names, to score on.")
    only: tuple[str, ...] = setting(
        (), "`ours`, or a name such as `fpn_mobilenetv2`; by default all."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if unknown := set(self.only) - set(ARCHITECTURES):
            raise VineSegError(f"{min(unknown)} is not one of {', '.join(ARCHITECTURES)}")


@dataclass(frozen=True)
class AdaptSettings(Settings):
    """How a project becomes a model."""

    detector_steps: int = setting(1200, "Optimiser steps for the detector.", limits=(1, 10_000_000))
    segmenter_steps: int = setting(500, "And for the segmenter.", limits=(1, 10_000_000))
    least_confidence: float = setting(
        0.5,
        "Frames with proposals are trained on if their confidence is above this.",
        limits=(0, 1),
    )
    start_from: str = setting("shipped", "`shipped`, or a model folder.")


@dataclass(frozen=True)
class PseudoLabelSettings(Settings):
    """What makes masks from boxes."""

    teacher: str = setting(
        "dropclick",
        "The method; `sam` needs no masks to learn from, and is best with `--weights large`.",
        choices=("dropclick", "ssl-eln", "sam"),
    )
    steps: int = setting(800, "Optimiser steps for the teacher.", limits=(2, 10_000_000))
