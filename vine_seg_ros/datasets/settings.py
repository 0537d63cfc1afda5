"""The settings of `vine-seg collect` and `export`."""

from dataclasses import dataclass

from vine_seg_ros.core.settings import Settings, setting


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
