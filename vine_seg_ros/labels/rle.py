"""COCO's compressed run-length masks."""

from typing import Any

import numpy as np
from pycocotools import mask as coco_mask

from vine_seg_ros.core.arrays import Mask, Shape

Rle = dict[str, Any]  # {"size": [height, width], "counts": str}


def encode_patch(patch: Mask, left: int, top: int, shape: Shape) -> Rle:
    """Encode a patch as a mask of the whole image, at the cost of the patch alone."""
    columns = np.zeros((patch.shape[1], patch.shape[0] + 2), bool)
    columns[:, 1:-1] = patch.T
    column, row = np.nonzero(columns[:, 1:] != columns[:, :-1])
    edges, repeats = np.unique((column + left) * shape[0] + row + top, return_counts=True)
    # A run that leaves the bottom of one column and enters the top of the next has no edge there.
    counts = np.diff(edges[repeats == 1], prepend=0, append=shape[0] * shape[1])
    return from_coco({"size": shape, "counts": np.trim_zeros(counts, "b").tolist()}, shape)


def from_coco(segmentation: Any, shape: Shape) -> Rle:
    """A COCO `segmentation` in any of its forms. Raises ValueError unless it fits the image."""
    if isinstance(segmentation, list):
        polygons = [polygon for polygon in segmentation if len(polygon) >= 6]
        if not all(np.all(np.abs(polygon) < 4 * max(shape)) for polygon in polygons):
            raise ValueError("a polygon lies far outside the image")
        if not polygons:
            return encode_patch(np.zeros((0, 0), bool), 0, 0, shape)
        encoded = coco_mask.merge(coco_mask.frPyObjects(polygons, *shape))
    else:
        counts = segmentation["counts"]
        runs = _runs(counts) if isinstance(counts, str) else counts
        # pycocotools trusts the runs, and reads past its buffers or hangs if they are wrong.
        if (
            tuple(segmentation["size"]) != shape
            or sum(runs) != shape[0] * shape[1]
            or min(runs) < 0
        ):
            raise ValueError(f"the mask does not cover the {shape[1]}×{shape[0]} image")
        encoded = coco_mask.frPyObjects({"size": list(shape), "counts": runs}, *shape)
    return {"size": list(shape), "counts": encoded["counts"].decode()}


def decode(rle: Rle) -> Mask:
    """The mask over the whole image."""
    runs = _runs(rle["counts"])
    height, width = rle["size"]
    return np.ascontiguousarray(
        np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(width, height).T
    )


def _runs(text: str) -> list[int]:
    """Undo the compression: signed 5-bit groups, from the fourth run on relative to two back."""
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
