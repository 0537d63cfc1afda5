"""What the server sends the page: frames as JSON, and thumbnails."""

from functools import lru_cache
from typing import Any

import cv2
import numpy as np

from vine_seg_ros.core.arrays import Shape
from vine_seg_ros.core.images import read_image
from vine_seg_ros.datasets import rle
from vine_seg_ros.datasets.labels import LabelledObject
from vine_seg_ros.datasets.outlines import outlines
from vine_seg_ros.datasets.project.history import FrameLabels
from vine_seg_ros.datasets.project.project import Entry, Project

JPEG_QUALITY = 80


def key_of(entry: Entry) -> str:
    """The hash of a frame's pixels, which tells it from another project's frame of the same id."""
    return entry.path.stem


def frame_json(project: Project, entry: Entry, labels: FrameLabels) -> dict[str, Any]:
    """A frame with its objects, but without its pixels."""
    return {
        "id": entry.id,
        "key": key_of(entry),
        "name": entry.name,
        "height": entry.shape[0],
        "width": entry.shape[1],
        "revision": entry.revision,
        "state": labels.state,
        "partial": labels.partial,
        "confidence": labels.confidence,
        "canUndo": project.can_step(entry, -1),
        "canRedo": project.can_step(entry, 1),
        "objects": [
            _object_json(index, each, entry.shape)
            for index, each in enumerate(labels.objects)
            if each.state != "rejected"
        ],
    }


def _object_json(index: int, labelled: LabelledObject, shape: Shape) -> dict[str, Any]:
    x1, y1, x2, y2 = labelled.box
    return {
        "index": index,
        "state": labelled.state,
        "category": labelled.category,
        "score": labelled.score,
        "flag": labelled.flag if labelled.state == "proposed" else "",
        "box": labelled.box,
        "boxOnly": labelled.mask is None,
        "path": _path(labelled.mask["counts"], shape)
        if labelled.mask
        else f"M{x1} {y1}H{x2}V{y2}H{x1}z",
        "clicks": labelled.prompt[-labelled.clicks :] if labelled.clicks else (),
    }


@lru_cache(4096)  # a click changes few of a frame's masks
def _path(counts: str, shape: Shape) -> str:
    """The mask's exact outline as an SVG path, to be filled by the even-odd rule."""
    parts, holes = outlines(rle.decode_patch({"size": shape, "counts": counts}))
    steps = (np.diff(ring, axis=0, prepend=0).ravel().tolist() for ring in parts + holes)
    return "".join(f"M{x} {y}l{' '.join(map(str, rest))}z" for x, y, *rest in steps)


def thumbnail(entry: Entry, width: int) -> bytes:
    """A JPEG of at most this width, and no taller than it is wide."""
    scale = min(width / max(entry.shape), 1.0)
    flags = cv2.IMREAD_REDUCED_COLOR_4 if scale <= 1 / 4 else cv2.IMREAD_COLOR
    size = [max(round(side * scale), 1) for side in entry.shape[::-1]]
    small = cv2.resize(read_image(entry.path, flags), size, interpolation=cv2.INTER_AREA)
    return cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1].tobytes()
