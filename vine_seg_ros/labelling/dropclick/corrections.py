"""Clicks that grow or trim a mask. The first kind only adds pixels, the second only removes."""

from collections.abc import Callable

import numpy as np

from vine_seg_ros.core.arrays import Shape
from vine_seg_ros.datasets.prompts import POSITIVE, Point, Prompt, prompt_point
from vine_seg_ros.geometry.patches import Patch, disc, holds, part_at, union, without

MIN_KEPT = 0.1  # the share of a mask that a trim must leave, or the model has misread it


def corrected(
    mask: Patch,
    prompt: Prompt,
    click: Point,
    decode: Callable[[Prompt], Patch],
    radius: float,
    shape: Shape,
) -> Patch:
    """Grow or trim a mask at a click.

    `decode` gives the model's mask for a prompt, and so decides how far. If that does not change
    the clicked pixel, a disc of `radius` pixels is added, or one of twice that is removed.
    """
    point, redrawn = np.array(click[:2]), decode((*prompt, click))
    if click[2] == POSITIVE:
        if holds(mask, point):
            return union(mask, redrawn)
        for candidate in (redrawn, decode((click,))):
            if (added := part_at(without(candidate, mask), point))[0].any():
                return union(mask, added)
        return union(mask, disc(point, radius, shape))

    original_click = prompt_point(prompt)
    for removable in (without(mask, redrawn), mask):
        trimmed = without(mask, removed := part_at(removable, point))
        enough = trimmed[0].sum() >= MIN_KEPT * mask[0].sum()
        if removed[0].sum() > radius**2 and enough and not holds(removed, original_click):
            return trimmed
    return without(mask, disc(point, 2 * radius, shape))
