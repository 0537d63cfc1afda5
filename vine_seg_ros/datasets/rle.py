"""COCO's compressed run-length masks."""

import operator
from collections import Counter
from typing import Any

import numpy as np
from pycocotools import mask as coco_mask

from vine_seg_ros.core.arrays import Mask, Shape
from vine_seg_ros.geometry.patches import Patch

Rle = dict[str, Any]  # {"size": [height, width], "counts": str}


def encode_patch(patch: Mask, left: int, top: int, shape: Shape) -> Rle:
    """Encode a patch as a mask of the whole image, at the cost of the patch alone."""
    rows = patch.shape[0] + 1  # a clear pixel before each column, and one after the last
    pixels = np.zeros((patch.shape[1] + 1, rows), bool)
    pixels[:-1, 1:] = patch.T
    flat = pixels.ravel()
    column, row = np.divmod((flat[1:] != flat[:-1]).nonzero()[0], rows)
    edges = ((column + left) * shape[0] + row + top).tolist()
    if patch.shape[0] == shape[0]:  # a run that goes on into the next column has no edge there
        edges = [edge for edge, count in Counter(edges).items() if count == 1]
    runs = list(map(operator.sub, [*edges, shape[0] * shape[1]], [0, *edges]))
    return _compressed(runs if runs[-1] else runs[:-1], shape)


def _compressed(runs: list[int], shape: Shape) -> Rle:
    encoded = coco_mask.frPyObjects({"size": list(shape), "counts": runs}, *shape)
    return {"size": list(shape), "counts": encoded["counts"].decode()}


def from_coco(segmentation: Any, shape: Shape) -> Rle:
    """A COCO `segmentation` in any of its forms. Raises ValueError unless it fits the image."""
    if isinstance(segmentation, list):
        polygons = [polygon for polygon in segmentation if len(polygon) >= 6]
        if not all(np.all(np.abs(polygon) < 4 * max(shape)) for polygon in polygons):
            raise ValueError("a polygon lies far outside the image, or has a missing number")
        if not polygons:
            return encode_patch(np.zeros((0, 0), bool), 0, 0, shape)
        merged = coco_mask.merge(coco_mask.frPyObjects(polygons, *shape))
        return {"size": list(shape), "counts": merged["counts"].decode()}
    counts = segmentation["counts"]
    runs = _runs(counts) if isinstance(counts, str) else counts
    # pycocotools trusts the runs, and reads past its buffers or hangs if they are wrong.
    if tuple(segmentation["size"]) != shape or sum(runs) != shape[0] * shape[1] or min(runs) < 0:
        raise ValueError(f"the mask does not cover the {shape[1]}×{shape[0]} image")
    return _compressed(runs, shape)


def decode(rle: Rle) -> Mask:
    """The mask over the whole image."""
    runs = _runs(rle["counts"])
    height, width = rle["size"]
    return np.ascontiguousarray(
        np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(width, height).T
    )


def decode_patch(rle: Rle) -> Patch:
    """The mask cropped to its box, with the box's left and top. Only those columns are decoded."""
    runs, height = _runs(rle["counts"]), rle["size"][0]
    runs = runs[: len(runs) // 2 * 2]
    if not any(runs[1::2]):
        return np.zeros((0, 0), bool), 0, 0
    left, runs[0] = divmod(runs[0], height)
    runs.append(-sum(runs) % height)
    columns = np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(-1, height)
    rows = np.flatnonzero(columns.any(0))
    return np.ascontiguousarray(columns[:, rows[0] : rows[-1] + 1].T), left, int(rows[0])


def box_of(rle: Rle) -> tuple[float, float, float, float]:
    """The tight box as x1, y1, x2, y2."""
    x, y, width, height = coco_mask.toBbox(rle).tolist()
    return x, y, x + width, y + height


def area(rle: Rle) -> int:
    """The number of the mask's pixels."""
    return int(coco_mask.area(rle))


def iou(first: Rle, second: Rle) -> float:
    """Intersection over union."""
    return float(coco_mask.iou([first], [second], [0])[0, 0])


def union(rles: list[Rle]) -> Rle:
    """The pixels that are in any of the masks."""
    return {"size": rles[0]["size"], "counts": coco_mask.merge(rles)["counts"].decode()}


def _runs(text: str) -> list[int]:
    """Decode COCO's string of signed 5-bit groups. From the fourth, a run adds the one two back."""
    runs: list[int] = []
    value = shift = 0
    for character in text:
        bits = ord(character) - 48
        value |= (bits & 0x1F) << shift
        shift += 5
        if not bits & 0x20:
            value -= (bits & 0x10) << (shift - 4)
            runs.append(value + (runs[-2] if len(runs) > 2 else 0))
            value = shift = 0
    return runs
