"""Recognises a box in the next frame by its overlap with where it was expected."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from vine_seg_ros.core.arrays import Array, Boxes
from vine_seg_ros.geometry.boxes import box_iou

LEAST_OVERLAP = 0.2
LEAST_OVERLAP_AFTER_A_PAUSE = 0.8  # the robot may have moved on by a whole vine
PAUSE = 0.5  # seconds between frames
SLIMMEST = 0.25  # of its height, a box's width is widened to: thin ones overlap too seldom
CLEAR_LEAD = 1.5
MOST_MISSES = 5  # frames in a row, for a box that was only glimpsed
ESTABLISHED, PATIENCE = 5, 1.0  # after as many sightings, it may also hide for as many seconds


@dataclass(eq=False)
class _Followed:
    box: Array
    time: float  # of that box
    motion: Array  # of its corners, in pixels a second
    is_vine: bool
    sightings: int = 1
    misses: int = 0


class IouTracker:
    """Numbers each frame's boxes. When in doubt it gives a new number, never a neighbour's."""

    def __init__(self) -> None:
        self._followed: dict[int, _Followed] = {}
        self._count, self._time = 0, 0.0

    def __contains__(self, number: int) -> bool:
        return number in self._followed

    def forget(self, numbers: Iterable[int] | None = None) -> None:
        """These boxes, or all. Their numbers are not given again."""
        for number in [*self._followed] if numbers is None else self._followed.keys() & numbers:
            del self._followed[number]

    def rename(self, aliases: Mapping[int, int]) -> None:
        """Go on under other numbers."""
        for number in self._followed.keys() & aliases.keys():
            renamed, rival = self._followed.pop(number), self._followed.get(aliases[number])
            if not rival or renamed.misses < rival.misses:
                self._followed[aliases[number]] = renamed

    def update(
        self, boxes: Boxes, vines: Array, seconds: float, expected: Mapping[int, Array]
    ) -> list[int]:
        """The numbers of the next frame's boxes. A number never passes between a vine and a post.

        `vines` says which boxes are vines. `expected` has boxes of vines by number, and overrides
        their motion in the image.
        """
        self._time += seconds
        known = self._followed
        guesses = {
            number: each.box + each.motion * (self._time - each.time)
            for number, each in known.items()
            if number not in expected
        }
        numbers, places = [*expected, *guesses], [*expected.values(), *guesses.values()]
        overlaps = box_iou(_widened(boxes), _widened(np.array(places).reshape(-1, 4)))
        were_vines = np.array([each in expected or known[each].is_vine for each in numbers], bool)
        overlaps[vines[:, None] != were_vines] = 0
        if seconds > PAUSE:
            guessed = overlaps[:, len(expected) :]
            guessed[guessed < LEAST_OVERLAP_AFTER_A_PAUSE] = 0
        recent = [each in expected or not known[each].misses for each in numbers]
        matches = _pair(overlaps, recent)

        given, motions = [], []
        for row, box in enumerate(boxes):
            if (column := matches.get(row)) is None:
                self._count += 1
            given.append(self._count if column is None else numbers[column])
            if before := known.get(given[-1]):
                x1, y1, x2, y2 = ((box - before.box) / (2 * (self._time - before.time))).tolist()
                motion = np.array([x1 + x2, y1 + y2] * 2)
                before.motion += (motion - before.motion) * max(1 / before.sightings, 0.3)
                before.box, before.time, before.sightings = box, self._time, before.sightings + 1
                motions.append(before.motion)
        for number, each in list(known.items()):
            each.misses = 0 if number in given else each.misses + 1
            hiding = each.sightings >= ESTABLISHED and self._time - each.time <= PATIENCE
            if each.misses > (0 if seconds > PAUSE else MOST_MISSES) and not hiding:
                del known[number]
        for number, box, is_vine in zip(given, boxes, vines.tolist(), strict=True):
            if number not in known:  # it probably moves as the others do
                usual = sum(motions, np.zeros(4)) / max(len(motions), 1)
                known[number] = _Followed(box, self._time, usual, is_vine)
        return given


def _widened(boxes: Boxes) -> Boxes:
    extra = np.maximum(boxes @ _SHORTFALL, 0)
    widened: Boxes = boxes + extra[:, None] * _OUTWARDS
    return widened


_SHORTFALL, _OUTWARDS = np.array([1, -SLIMMEST, -1, SLIMMEST]), np.array([-0.5, 0, 0.5, 0])


def _pair(overlaps: Array, recent: list[bool]) -> dict[int, int]:
    """Columns by row, best first. A box that continues a recent trunk is no missed one's return."""
    rows, columns = (each.tolist() for each in (overlaps >= LEAST_OVERLAP).nonzero())
    claims = zip(overlaps[rows, columns].tolist(), rows, columns, strict=True)
    ranked = sorted(
        ((recent[column], value, row, column) for value, row, column in claims), reverse=True
    )
    pairs: dict[int, int] = {}
    values, taken = {}, set()
    for _, value, row, column in ranked:
        if row not in pairs and column not in taken:
            pairs[row], values[row] = column, value
            taken.add(column)
    for is_recent, value, row, column in ranked:  # a rival that is left without a box casts doubt
        equal = column not in taken and row in pairs and is_recent == recent[pairs[row]]
        if equal and value * CLEAR_LEAD > values[row]:
            del pairs[row]
    return pairs
