"""Gives each pixel one owner."""

from collections.abc import Sequence

import numpy as np

from vine_seg_ros.core.arrays import Array, Mask
from vine_seg_ros.core.boxes import areas, intersections


def settle(logits: Sequence[Array], bounds: Array) -> list[Mask]:
    """Threshold each patch. A contested pixel goes to the surer one; in a tie, to the earlier."""
    masks = [each > 0 for each in logits]
    common = intersections(bounds, bounds)
    for first, second in np.argwhere(np.triu(areas(common), 1)).tolist():
        in_first, in_second = (
            _window(common[first, second], bounds[each]) for each in (first, second)
        )
        first_wins = logits[first][in_first] >= logits[second][in_second]
        masks[first][in_first] &= first_wins
        masks[second][in_second] &= ~first_wins
    return masks


def _window(inner: Array, outer: Array) -> tuple[slice, slice]:
    return slice(inner[1] - outer[1], inner[3] - outer[1]), slice(
        inner[0] - outer[0], inner[2] - outer[0]
    )
