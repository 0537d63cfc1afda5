"""Patches: masks that cover only a window of their frame, and so cost only that window."""

from collections.abc import Sequence

import cv2
import numpy as np

from vine_seg_ros.core.arrays import Array, Mask, Shape

Patch = tuple[Mask, int, int]  # the mask, and its left and top in the frame


def clipped(patch: Patch, shape: Shape) -> Patch:
    """The part of a patch that lies in the frame."""
    mask, left, top = patch
    x, y = min(max(left, 0), shape[1]), min(max(top, 0), shape[0])
    return mask[y - top : max(shape[0] - top, 0), x - left : max(shape[1] - left, 0)], x, y


def stroke(points: Array, radius: float, shape: Shape) -> Patch:
    """The pixels that a round brush covers on its way through the points (n, 2)."""
    pixels = np.floor(points).astype(np.int32)
    start = np.clip(pixels.min(0) - int(radius) - 1, 0, shape[::-1])
    end = np.clip(pixels.max(0) + int(radius) + 2, 0, shape[::-1])
    canvas = np.zeros((end - start)[::-1], np.uint8)
    if canvas.size:
        path = np.vstack([pixels[:1], pixels]) - start
        cv2.polylines(canvas, [path.astype(np.int32)], False, (1,), max(int(2 * radius - 0.5), 1))
    return canvas.view(bool), int(start[0]), int(start[1])


def disc(centre: Array, radius: float, shape: Shape) -> Patch:
    """The pixels of a round brush at one point."""
    return stroke(np.reshape(centre, (1, 2)), radius, shape)


def aligned(patches: Sequence[Patch]) -> tuple[list[Mask], int, int]:
    """The masks padded to one common window, with that window's left and top."""
    spans = [(x, y, x + m.shape[1], y + m.shape[0]) for m, x, y in patches if m.size] or [(0,) * 4]
    (left, top), (right, bottom) = np.min(spans, 0)[:2].tolist(), np.max(spans, 0)[2:].tolist()
    masks = [np.zeros((bottom - top, right - left), bool) for _ in patches]
    for canvas, (mask, x, y) in zip(masks, patches, strict=True):
        if mask.size:
            canvas[y - top :, x - left :][: mask.shape[0], : mask.shape[1]] = mask
    return masks, left, top


def union(first: Patch, second: Patch) -> Patch:
    """The pixels that are in either patch."""
    (one, other), left, top = aligned([first, second])
    return one | other, left, top


def without(first: Patch, second: Patch) -> Patch:
    """The pixels that are in the first patch and not in the second."""
    (one, other), left, top = aligned([first, second])
    return one & ~other, left, top


def iou(first: Patch, second: Patch) -> float:
    """Intersection over union; 0 if both patches are empty."""
    (one, other), _, _ = aligned([first, second])
    return int(np.count_nonzero(one & other)) / max(int(np.count_nonzero(one | other)), 1)


def part_at(patch: Patch, point: Array) -> Patch:
    """The connected component under a point; empty if the point is off the mask."""
    mask, left, top = patch
    if not holds(patch, point):
        return np.zeros((0, 0), bool), 0, 0
    parts = cv2.connectedComponents(mask.astype(np.uint8))[1]
    return parts == parts[int(point[1]) - top, int(point[0]) - left], left, top


def holds(patch: Patch, point: Array | Sequence[float]) -> bool:
    """Whether the point's pixel is in the mask."""
    mask, left, top = patch
    row, column = int(point[1]) - top, int(point[0]) - left
    return 0 <= row < mask.shape[0] and 0 <= column < mask.shape[1] and bool(mask[row, column])
