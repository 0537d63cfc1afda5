"""What each query claims of a frame, and what it gets."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vine_seg_ros.core.arrays import Array
from vine_seg_ros.geometry.overlaps import resolve_overlaps
from vine_seg_ros.geometry.patches import Patch

CERTAIN = 1000.0  # a lead that no network gives


@dataclass(frozen=True, eq=False)
class LogitPatch:
    """By how much a query leads the background, over a patch of the frame."""

    logits: Array
    left: int
    top: int

    @classmethod
    def from_mask(cls, patch: Patch) -> "LogitPatch":
        """For a mask that a person has settled."""
        mask, left, top = patch
        return cls(mask * np.float32(CERTAIN), left, top)


def argmax_masks(patches: Sequence[LogitPatch], count: int) -> list[Patch]:
    """The argmax of the claims and the background: the pixels of the first `count` claims."""
    corners = np.array([(each.left, each.top) for each in patches], int).reshape(-1, 2)
    sizes = np.array([each.logits.shape[::-1] for each in patches], int).reshape(-1, 2)
    masks = resolve_overlaps(
        [each.logits for each in patches], np.hstack([corners, corners + sizes])
    )
    return [(mask, each.left, each.top) for mask, each in zip(masks, patches[:count], strict=False)]
