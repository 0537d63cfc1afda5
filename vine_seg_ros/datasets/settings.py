"""The settings of `vine-seg collect` and `export`."""

from dataclasses import dataclass

from vine_seg_ros.core.settings import Settings, setting


@dataclass(frozen=True)
class CollectSettings(Settings):
    """Which frames `collect` adds."""

    count: int = setting(
        0, "How many sharp and varied frames to pick; 0 takes every frame.", limits=(0, 10_000)
    )


@dataclass(frozen=True)
class ExportSettings(Settings):
    """Which labels `export` writes, and in what format."""

    format: str = setting(
        "coco",
        "The format to write.",
        choices=("coco", "yolo", "yolo-boxes", "voc", "labelme", "masks", "crops", "bag"),
    )
    include_proposed: bool = setting(False, "Also the frames whose labels nobody has reviewed.")
