"""Training's settings, apart from the code that needs torch."""

from dataclasses import dataclass

from vine_seg_ros.core.settings import Settings, setting

RECIPES = {
    "detector": (7000, 16),
    "segmenter": (1500, 32),
}  # steps and batch size of the shipped models


@dataclass(frozen=True)
class TrainSettings(Settings):
    """How one network is trained."""

    steps: int = setting(
        0, "Optimiser steps; 0 is as many as the shipped model took.", limits=(0, 10_000_000)
    )
    batch_size: int = setting(
        0, "Samples in a step; 0 is as for the shipped model.", limits=(0, 1024)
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
