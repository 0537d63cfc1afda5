"""Correcting clicks. One never does the opposite of what it asks, and never nothing."""

from collections.abc import Callable

import numpy as np

from vine_seg_ros.core.arrays import Shape
from vine_seg_ros.datasets.prompts import POSITIVE, Point, Prompt, prompt_point
from vine_seg_ros.geometry.patches import Patch, disc, holds, part_at, union, without

MIN_KEPT = 0.1  # of a mask; a trim that takes more has been misunderstood


def corrected(
    mask: Patch,
    prompt: Prompt,
    click: Point,
    decode: Callable[[Prompt], Patch],
    dab: float,
    shape: Shape,
) -> Patch:
    """Grow or trim a mask. The model decides how far; if it does not obey, a dab is changed."""
    point, redrawn = np.array(click[:2]), decode((*prompt, click))
    if click[2] == POSITIVE:
        if holds(mask, point):
            return union(mask, redrawn)
        for candidate in (redrawn, decode((click,))):
            if (added := part_at(without(candidate, mask), point))[0].any():
                return union(mask, added)
        return union(mask, disc(point, dab, shape))

    own = prompt_point(prompt)
    for removable in (without(mask, redrawn), mask):
        trimmed = without(mask, removed := part_at(removable, point))
        enough = trimmed[0].sum() >= MIN_KEPT * mask[0].sum()
        if removed[0].sum() > dab**2 and enough and not holds(removed, own):
            return trimmed
    return without(mask, disc(point, 2 * dab, shape))
