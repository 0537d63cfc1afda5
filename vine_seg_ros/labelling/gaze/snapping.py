"""Turns fixations into clicks. The constants' lengths are in frame widths."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np

from vine_seg_ros.core.arrays import Array
from vine_seg_ros.datasets.prompts import click_point
from vine_seg_ros.geometry.patches import Patch, iou

MAX_OFFSET = 0.1
SCATTER = 0.02  # the standard deviation of a good tracker's fixations
MIN_FIXATIONS = 8  # needed to estimate an offset
SNAP_DISTANCE = 0.035  # a fixation that is further from every object is on nothing
SNAP_DEPTH = 0.004  # how far inside a mask a click should be


def constant_offset(frames: Sequence[tuple[Array, Array]]) -> Array:
    """Estimate the shift (x, y) to add to every fixation; zero if there is too little evidence.

    `frames` gives each frame's fixations (n, 2) and object centres (m, 2), in frame widths. Each
    fixation votes for the shifts that would put it on an object. Wrong votes scatter, so mean shift
    finds the tracker's error where they agree.
    """
    votes = [centres - point for points, centres in frames for point in points]
    votes = [near for each in votes if len(near := each[np.hypot(*each.T) < MAX_OFFSET])]
    if len(votes) < MIN_FIXATIONS:
        return np.zeros(2)
    all_votes = np.vstack(votes)

    def weights(shift: Array) -> Array:
        return np.asarray(np.exp(-((all_votes - shift) ** 2).sum(1) / (2 * SCATTER**2)))

    best: Array = max(all_votes[:: len(all_votes) // 500 + 1], key=lambda each: weights(each).sum())
    for _ in range(10):
        best = np.average(all_votes, 0, weights(best))
    return best if weights(best).sum() > 0.3 * len(votes) else np.zeros(2)


def snapped(point: Array, masks: Sequence[Patch], width: int) -> tuple[int, Array] | None:
    """The nearest mask's index and a point well inside it, in pixels; None if none is near."""
    options = []
    for index, (mask, left, top) in enumerate(masks):
        rows, columns = mask.nonzero()
        distances = np.hypot(columns + left + 0.5 - point[0], rows + top + 0.5 - point[1])
        if len(distances) and distances.min() <= SNAP_DISTANCE * width:
            depth = cv2.distanceTransform(np.pad(mask, 1).view(np.uint8), cv2.DIST_L2, 3)[
                1:-1, 1:-1
            ]
            best = (distances - 2 * np.minimum(depth[rows, columns], SNAP_DEPTH * width)).argmin()
            options.append(
                (distances.min(), index, columns[best] + left + 0.5, rows[best] + top + 0.5)
            )
    if not options:
        return None
    _, index, x, y = min(options)
    return index, np.array([x, y], float)


def without_repeats(
    points: Sequence[Array], mask_of: Callable[[Array], Patch], width: int
) -> list[int]:
    """The indices of one point for each object: that nearest to the centre of its own mask."""
    masks = [mask_of(each) for each in points]
    off_centre = {
        index: np.hypot(*(click_point(mask, *corner) - point)) / np.sqrt(mask.sum())
        for index, (point, (mask, *corner)) in enumerate(zip(points, masks, strict=True))
        if mask.any()
    }
    kept: list[int] = []
    for index in sorted(off_centre, key=lambda each: off_centre[each]):
        apart = (np.hypot(*(points[index] - points[each])) / width for each in kept)
        if not any(
            _same(masks[index], masks[each], far) for each, far in zip(kept, apart, strict=True)
        ):
            kept.append(index)
    return sorted(kept)


def _same(first: Patch, second: Patch, apart: float) -> bool:
    """Whether two masks are one object. The nearer their fixations, the less they need agree."""
    return iou(first, second) > (0.5 if apart < 2 * SCATTER else 0.7)
