"""Tells the label formats apart."""

from pathlib import Path

from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.labels.coco import read_coco
from vine_seg_ros.labels.crops import read_crops
from vine_seg_ros.labels.model import LabelSet
from vine_seg_ros.labels.yolo import read_yolo


def read_labels(path: Path, like: LabelSet | None = None) -> LabelSet:
    """Read COCO, YOLO or crops. Predictions that do not list their images take them from `like`."""
    if not path.exists():
        raise VineSegError(f"{path} does not exist")
    if path.is_file():
        if path.suffix.lower() in (".yaml", ".yml"):
            return read_yolo(path.parent, like)
        if path.suffix.lower() == ".txt":
            raise VineSegError(f"give the folder of YOLO labels, {path.parent}, not one file")
        return read_coco(path, like)
    if (path / "instances.json").is_file():
        return read_coco(path / "instances.json", like)
    return read_crops(path) if (path / "masks").is_dir() else read_yolo(path, like)
