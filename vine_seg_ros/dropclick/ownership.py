"""Gives each pixel one owner."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vine_seg_ros.core.arrays import Array
from vine_seg_ros.core.patches import Patch

CERTAIN = 1000.0  # a lead that no network gives


@dataclass(frozen=True, eq=False)
class Claim:
    """By how much a query leads the background, over a patch of the frame."""

    lead: Array
    left: int
    top: int

    @classmethod
    def certain(cls, patch: Patch) -> "Claim":
        """For a mask that a person has settled."""
        mask, left, top = patch
        return cls(mask * np.float32(CERTAIN), left, top)


def settle(claims: Sequence[Claim], count: int) -> list[Patch]:
    """The argmax of the claims and the background: the pixels of the first `count` claims."""
    starts = np.reshape([(each.top, each.left) for each in claims], (-1, 2))
    ends = starts + np.reshape([each.lead.shape for each in claims], (-1, 2))
    patches = []
    for index, claim in enumerate(claims[:count]):
        owned = claim.lead > 0
        first, last = np.maximum(starts, starts[index]), np.minimum(ends, ends[index])
        for rival in np.flatnonzero((first < last).all(1)).tolist():
            mine, theirs = (
                tuple(map(slice, first[rival] - starts[each], last[rival] - starts[each]))
                for each in (index, rival)
            )
            if rival != index:  # of two equal claims, the earlier wins
                beats = np.greater if rival < index else np.greater_equal
                owned[mine] &= beats(claim.lead[mine], claims[rival].lead[theirs])
        patches.append((owned, claim.left, claim.top))
    return patches
