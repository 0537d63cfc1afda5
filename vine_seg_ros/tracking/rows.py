"""From the vines of a whole drive to the rows beside it, with their gaps."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from vine_seg_ros.core.arrays import Array
from vine_seg_ros.frames.vines import Vine
from vine_seg_ros.tracking.landmark import LEAST_SIGHTINGS, SAME_PLACE, Landmark

MAPPED_WITHIN = 4.0  # metres from which a vine must have been seen
NEIGHBOURS = 20  # to either side in the order of passing, which give a row's direction and spacing
ROW_WIDTH = 0.8  # metres by which a vine may stand farther from the robot's path than its row
CROWDED = 0.6  # spacings, within which only one of two can be a vine
OUTSHONE = 2.0  # the factor in evidence that tells which
FAINT = (0.5, 0.8)  # of the usual sightings and score; below both, its place must speak for it
IN_LINE = 0.2  # metres off the row
ROOM = 0.7  # spacings to the next vine
LONGEST_GAP = 6  # vines; beyond it, the row is taken to have ended


@dataclass(frozen=True, eq=False)
class Passed:
    """What is kept of a vine when the robot has left it behind."""

    vine: Vine
    seen_from: Array
    sightings: int
    score: float  # their mean

    @property
    def evidence(self) -> float:
        """More is surer."""
        return self.sightings * self.score

    @classmethod
    def of(cls, sighted: Landmark) -> "Passed | None":
        """None if it was only glimpsed."""
        if sighted.sightings - sighted.misfits < LEAST_SIGHTINGS or sighted.closest > MAPPED_WITHIN:
            return None
        vine = Vine(sighted.id, sighted.base.copy(), sighted.diameter)
        return cls(vine, sighted.seen_from, sighted.sightings, sighted.scores / sighted.sightings)


def beside_the_path(passed: Sequence[Passed]) -> list[Vine]:
    """The vines of the nearest row on each side, in the order in which they were first seen."""
    passed = _once_each(sorted(passed, key=lambda each: each.vine.id))
    bases = np.reshape([each.vine.base[:2] for each in passed], (-1, 2))
    sights = bases - np.reshape([each.seen_from[:2] for each in passed], (-1, 2))
    kept = []
    for index, (window, along, _) in enumerate(_rows_around(bases)):
        across = np.array([-along[1], along[0]])
        own, offsets = sights[index] @ across, sights[window] @ across
        if abs(own) < np.quantile(np.abs(offsets[offsets * own >= 0]), 0.2) + ROW_WIDTH:
            kept.append(passed[index])
    return _with_distinct_ids(_credible(kept))


def _credible(passed: list[Passed]) -> list[Vine]:
    """Posts and stakes are seen seldom and doubtfully, and stand too close to a real vine."""
    bases = np.reshape([each.vine.base[:2] for each in passed], (-1, 2))
    marks = np.array([(each.sightings, each.score, each.evidence) for each in passed])
    kept = []
    for index, (window, along, spacing) in enumerate(_rows_around(bases)):
        offsets = bases[window] - bases[index]
        spacings, evidence = np.hypot(*offsets.T) / spacing, marks[window, 2]
        outshone = evidence[spacings < CROWDED].max() > OUTSHONE * marks[index, 2]
        faint = (marks[index, :2] < FAINT * np.quantile(marks[window, :2], 0.6, axis=0)).all()
        # A thin young vine is faint too, but it stands where the row has room for one.
        others = (spacings > 0) & (spacings < 2.5)
        in_line = np.abs(offsets[others] @ (-along[1], along[0])) < IN_LINE
        due = in_line.any() and spacings[others].min() > ROOM
        if not outshone and (due or not faint):
            kept.append(passed[index].vine)
    return kept


def gaps_between(vines: Sequence[Vine]) -> list[Array]:
    """The places (x, y) where the spacing calls for a vine, and there is none."""
    bases, gaps = np.reshape([each.base[:2] for each in vines], (-1, 2)), list[Array]()
    linked = set()
    for index, (window, along, spacing) in enumerate(_rows_around(bases)):
        offsets = bases[window] - bases[index]
        ahead, aside = offsets @ along, np.abs(offsets @ (-along[1], along[0]))
        for way in (ahead, -ahead):
            in_line = np.flatnonzero((way > 0) & (aside < 0.3 + 0.1 * way))
            if len(in_line):
                other = window.start + int(in_line[way[in_line].argmin()])
                steps = round(float(way[in_line].min()) / spacing)
                if 1 < steps <= LONGEST_GAP + 1 and (other, index) not in linked:
                    linked.add((index, other))
                    gaps += list(np.linspace(bases[index], bases[other], steps + 1)[1:-1])
    return gaps


def _rows_around(bases: Array) -> Iterator[tuple[slice, Array, float]]:
    """For each vine: its neighbours, and their rows' direction and spacing."""
    windows = [
        slice(max(each - NEIGHBOURS, 0), each + NEIGHBOURS + 1) for each in range(len(bases))
    ]
    places = bases @ (1, 1j)
    steps = np.ones(len(bases), complex)  # to the nearest vine, which is in the same row
    for index, window in enumerate(windows):
        if len(others := np.delete(places[window] - places[index], index - window.start)):
            steps[index] = others[np.abs(others).argmin()]
    for window in windows:
        angle = np.angle(np.exp(2j * np.angle(steps[window])).sum()) / 2  # either way is the same
        spacing = max(float(np.median(np.abs(steps[window]))), SAME_PLACE)
        yield window, np.array([np.cos(angle), np.sin(angle)]), spacing


def _once_each(passed: list[Passed]) -> list[Passed]:
    """Of several in one place, as when the robot has come back, the best seen."""
    cells: dict[tuple[int, int], list[Passed]] = {}
    kept = set()
    for each in sorted(passed, key=lambda each: -each.evidence):
        x, y = (each.vine.base[:2] // SAME_PLACE).astype(int).tolist()
        around = (o for i in (-1, 0, 1) for j in (-1, 0, 1) for o in cells.get((x + i, y + j), ()))
        if all(np.hypot(*(o.vine.base - each.vine.base)[:2]) > SAME_PLACE for o in around):
            cells.setdefault((x, y), []).append(each)
            kept.add(each)
    return [each for each in passed if each in kept]


def _with_distinct_ids(vines: list[Vine]) -> list[Vine]:
    """Ids begin again where a recording's time jumps back."""
    spare = max((each.id for each in vines), default=0)
    return [
        replace(vine, id=spare + place) if place and vines[place - 1].id == vine.id else vine
        for place, vine in enumerate(vines)
    ]
