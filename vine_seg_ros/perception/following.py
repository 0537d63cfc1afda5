"""Recognises a box in the next frame by its overlap."""

from dataclasses import dataclass

import numpy as np

from vine_seg_ros.core.arrays import Array, Boxes
from vine_seg_ros.core.boxes import box_iou

LEAST_OVERLAP = 0.2
LEAST_OVERLAP_AFTER_A_PAUSE = 0.7  # the robot may have moved on by a whole vine
CLEAR_LEAD = 2.0
MOST_MISSES = 5  # frames in a row


@dataclass(frozen=True, eq=False)
class _Followed:
    number: int
    box: Array
    motion: Array  # of the box's corners, in pixels a frame
    misses: int = 0


class Follower:
    """Numbers each frame's boxes. When in doubt it gives a new number, never a neighbour's."""

    def __init__(self) -> None:
        self._followed: list[_Followed] = []
        self._count = 0

    def knows(self, number: int) -> bool:
        """Whether this number can still appear."""
        return any(each.number == number for each in self._followed)

    def update(self, boxes: Boxes, after_pause: bool = False) -> list[int]:
        """The numbers of the next frame's boxes."""
        known = self._followed
        expected = np.array([each.box + each.motion * (each.misses + 1) for each in known]).reshape(
            -1, 4
        )
        overlaps = box_iou(boxes, expected)
        overlaps[overlaps < (LEAST_OVERLAP_AFTER_A_PAUSE if after_pause else LEAST_OVERLAP)] = 0
        # A box that continues one of the last frame cannot be a missed trunk coming back.
        missed = np.array([each.misses > 0 for each in known], bool)
        overlaps[np.outer(overlaps[:, ~missed].any(1), missed)] = 0
        # Each known trunk claims its best box, and gets it unless a rival's claim comes close.
        claims = overlaps * (overlaps == overlaps.max(0, initial=0))
        granted = claims > CLEAR_LEAD * (claims.sum(1, keepdims=True) - claims)
        granted &= granted.sum(0) == 1
        matches = {row: known[column] for row, column in np.argwhere(granted).tolist()}

        seen = []
        for row, box in enumerate(boxes):
            if before := matches.get(row):
                step = (box - before.box) / (before.misses + 1)
                shift = (step[:2] + step[2:]) / 2
                seen.append(
                    _Followed(
                        before.number, box, (before.motion + np.concatenate([shift, shift])) / 2
                    )
                )
            else:
                self._count += 1
                seen.append(_Followed(self._count, box, np.zeros(4)))
        self._followed = seen + [
            _Followed(each.number, each.box, each.motion, each.misses + 1)
            for each, matched in zip(known, granted.any(0), strict=True)
            if not matched and each.misses < MOST_MISSES and not after_pause
        ]
        return [each.number for each in seen]
