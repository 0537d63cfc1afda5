"""From the landmarks of a whole drive to the vines of the rows beside it, and their gaps."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from vine_seg_ros.core.arrays import Array
from vine_seg_ros.frames.vines import Vine
from vine_seg_ros.tracking.landmark import MIN_SPACING, OBSERVATIONS_TO_CONFIRM, Landmark

MAX_DISTANCE = 4.0  # metres; a vine that was never seen from closer is not mapped
NEIGHBOURS = 20  # before and after a vine in the order of ids, which give direction and spacing
ROW_TOLERANCE = 0.8  # metres by which a vine may stand farther from the robot's path than its row
MAX_GAP = 6  # missing vines; beyond that, the row is taken to have ended

# To tell false positives from vines. A "spacing" is the usual distance between a row's vines.
TOO_CLOSE = 0.6  # spacings, within which only one of two candidates can be a vine
EVIDENCE_RATIO = 2.0  # by which the other must be stronger, for this one to be dropped
WEAK = (0.5, 0.8)  # of the neighbours' usual observation count and score; weak is below both
MAX_OFF_ROW = 0.2  # metres, for a weak candidate to be kept
MIN_ROOM = 0.7  # spacings to its nearest neighbour, likewise


@dataclass(frozen=True, eq=False)
class Candidate:
    """What a map keeps of a landmark that the tracker has removed."""

    vine: Vine
    closest_camera: Array  # the camera's position when it was nearest
    observations: int
    score: float  # the mean of the detector's

    @property
    def evidence(self) -> float:
        """The sum of its scores."""
        return self.observations * self.score

    @classmethod
    def of(cls, landmark: Landmark) -> "Candidate | None":
        """None if it was seen too seldom, less its last gate failures, or only from afar."""
        count = landmark.observations
        too_few = count - landmark.gate_failures < OBSERVATIONS_TO_CONFIRM
        if too_few or landmark.closest_distance > MAX_DISTANCE:
            return None
        vine = Vine(landmark.id, landmark.base.copy(), landmark.diameter)
        return cls(vine, landmark.closest_camera, count, landmark.score_sum / count)


def nearest_rows(candidates: Sequence[Candidate]) -> list[Vine]:
    """The vines of the nearest row on each side of the robot's path, in the order of their ids."""
    candidates = _without_duplicates(sorted(candidates, key=lambda each: each.vine.id))
    bases = np.reshape([each.vine.base[:2] for each in candidates], (-1, 2))
    from_path = bases - np.reshape([each.closest_camera[:2] for each in candidates], (-1, 2))
    kept = []
    for index, (window, along, _) in enumerate(_local_rows(bases)):
        across = np.array([-along[1], along[0]])
        own, offsets = from_path[index] @ across, from_path[window] @ across
        nearest_row = np.quantile(np.abs(offsets[offsets * own >= 0]), 0.2)  # on the same side
        if abs(own) < nearest_row + ROW_TOLERANCE:
            kept.append(candidates[index])
    return _with_distinct_ids(_without_false_positives(kept))


def _without_false_positives(candidates: list[Candidate]) -> list[Vine]:
    """Drop posts and stakes that were taken for trunks.

    They are detected seldom and with low scores, and they stand too close to a real vine.
    """
    bases = np.reshape([each.vine.base[:2] for each in candidates], (-1, 2))
    figures = np.array([(each.observations, each.score, each.evidence) for each in candidates])
    kept = []
    for index, (window, along, spacing) in enumerate(_local_rows(bases)):
        offsets = bases[window] - bases[index]
        spacings, evidence = np.hypot(*offsets.T) / spacing, figures[window, 2]
        suppressed = evidence[spacings < TOO_CLOSE].max() > EVIDENCE_RATIO * figures[index, 2]
        weak = (figures[index, :2] < WEAK * np.quantile(figures[window, :2], 0.6, axis=0)).all()
        # A thin young vine is weak too, but it stands where the row has room for one.
        others = (spacings > 0) & (spacings < 2.5)
        in_line = np.abs(offsets[others] @ (-along[1], along[0])) < MAX_OFF_ROW
        fits_row = in_line.any() and spacings[others].min() > MIN_ROOM
        if not suppressed and (fits_row or not weak):
            kept.append(candidates[index].vine)
    return kept


def gaps_between(vines: Sequence[Vine]) -> list[Array]:
    """The positions (x, y) where the row's spacing calls for a vine, and there is none."""
    bases, gaps = np.reshape([each.base[:2] for each in vines], (-1, 2)), list[Array]()
    linked = set()
    for index, (window, along, spacing) in enumerate(_local_rows(bases)):
        offsets = bases[window] - bases[index]
        forwards, sideways = offsets @ along, np.abs(offsets @ (-along[1], along[0]))
        for ahead in (forwards, -forwards):  # to the next vine in each direction, within a cone
            in_line = np.flatnonzero((ahead > 0) & (sideways < 0.3 + 0.1 * ahead))
            if len(in_line):
                other = window.start + int(in_line[ahead[in_line].argmin()])
                steps = round(float(ahead[in_line].min()) / spacing)
                if 1 < steps <= MAX_GAP + 1 and (other, index) not in linked:
                    linked.add((index, other))
                    gaps += list(np.linspace(bases[index], bases[other], steps + 1)[1:-1])
    return gaps


def _local_rows(bases: Array) -> Iterator[tuple[slice, Array, float]]:
    """For each of the bases (n, 2): its neighbours, and their rows' unit direction and spacing."""
    windows = [
        slice(max(each - NEIGHBOURS, 0), each + NEIGHBOURS + 1) for each in range(len(bases))
    ]
    points = bases @ (1, 1j)
    steps = np.ones(len(bases), complex)  # to the nearest vine, which is in the same row
    for index, window in enumerate(windows):
        if len(others := np.delete(points[window] - points[index], index - window.start)):
            steps[index] = others[np.abs(others).argmin()]
    for window in windows:
        # The circular mean of doubled angles, so that opposite steps agree.
        angle = np.angle(np.exp(2j * np.angle(steps[window])).sum()) / 2
        spacing = max(float(np.median(np.abs(steps[window]))), MIN_SPACING)
        yield window, np.array([np.cos(angle), np.sin(angle)]), spacing


def _without_duplicates(candidates: list[Candidate]) -> list[Candidate]:
    """Of several at one position, as when the robot has come back, keep the best supported."""
    grid: dict[tuple[int, int], list[Candidate]] = {}
    kept = set()
    for each in sorted(candidates, key=lambda each: -each.evidence):
        x, y = (each.vine.base[:2] // MIN_SPACING).astype(int).tolist()
        cells = (grid.get((x + i, y + j), ()) for i in (-1, 0, 1) for j in (-1, 0, 1))
        offsets = (other.vine.base - each.vine.base for cell in cells for other in cell)
        if all(np.hypot(*offset[:2]) > MIN_SPACING for offset in offsets):
            grid.setdefault((x, y), []).append(each)
            kept.add(each)
    return [each for each in candidates if each in kept]


def _with_distinct_ids(vines: list[Vine]) -> list[Vine]:
    """Renumber repeated ids, which come from a recording whose time jumps back."""
    highest = max((each.id for each in vines), default=0)
    return [
        replace(vine, id=highest + index) if index and vines[index - 1].id == vine.id else vine
        for index, vine in enumerate(vines)
    ]
