"""Gives each pixel to the mask with the highest logit, or to the background."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vine_seg_ros.core.arrays import Array
from vine_seg_ros.geometry.overlaps import resolve_overlaps
from vine_seg_ros.geometry.patches import Patch

CERTAIN = 1000.0  # a logit higher than any network gives


@dataclass(frozen=True, eq=False)
class LogitPatch:
    """A mask's logits less the background's, over a rectangle of the frame."""

    logits: Array  # (height, width)
    left: int
    top: int

    @classmethod
    def from_mask(cls, patch: Patch) -> "LogitPatch":
        """Logits for a person's mask, which keep their pixels against any network's."""
        mask, left, top = patch
        return cls(mask * np.float32(CERTAIN), left, top)


def argmax_masks(patches: Sequence[LogitPatch], count: int) -> list[Patch]:
    """The masks of the first `count` patches, after an argmax over all and the background."""
    corners = np.array([(each.left, each.top) for each in patches], int).reshape(-1, 2)
    sizes = np.array([each.logits.shape[::-1] for each in patches], int).reshape(-1, 2)
    masks = resolve_overlaps(
        [each.logits for each in patches], np.hstack([corners, corners + sizes])
    )
    return [(mask, each.left, each.top) for mask, each in zip(masks, patches[:count], strict=False)]
