"""One vine in the odometry frame, and how a sighting refines it."""

import math
from dataclasses import dataclass, field

import numpy as np

from vine_seg_ros.core.arrays import Array

LEAST_SIGHTINGS = 3  # for a vine to be more than a glimpse
SAME_PLACE = 0.2  # metres; no two vines stand closer
GATE = 16.0  # squared deviations, beyond which a sighting is of something else
DRIFT = 0.02  # metres of deviation, for each root of a metre that the robot moves
LASTING = 0.5  # the share of a sighting's variance that the next ones repeat
_EYE, _LEVEL, _IGNORANCE = np.eye(3), np.diag([1.0, 1.0, 0.1]), np.eye(3) * 1e4


@dataclass(eq=False)
class Landmark:
    """All that is known of one vine."""

    id: int
    base: Array
    travelled: float  # by the robot, at the last sighting
    covariance: Array = field(default_factory=_IGNORANCE.copy)
    lasting: Array = field(default_factory=_IGNORANCE.copy)  # what no more sightings average away
    outline: Array | None = None  # the top and the bottom of its last box, in space
    width: float = 0.0  # of that box, in metres
    diameter_sum: float = 0.0
    diameter_weight: float = 0.0
    sightings: int = 0
    scores: float = 0.0  # their sum
    closest: float = math.inf  # of the distances from which it was seen
    seen_from: Array = field(default_factory=lambda: np.zeros(3))  # at that distance
    last_frame: int = 0
    misfits: int = 0  # sightings in a row that were somewhere else

    @property
    def diameter(self) -> float:
        """NaN until it has had a mask."""
        return self.diameter_sum / self.diameter_weight if self.diameter_weight else math.nan


def fuse(vines: list[Landmark], bases: Array, noises: Array, travelled: float) -> list[bool]:
    """A Kalman filter's step for each. Returns whether the sighting was of that vine."""
    drift = np.array([travelled - each.travelled for each in vines]) * DRIFT**2
    prior = np.array([each.covariance for each in vines]) + drift[:, None, None] * _LEVEL
    lasting = np.array([each.lasting for each in vines])
    before = np.array([each.base for each in vines])
    surprise = (bases - before)[..., None]
    misfit = (surprise * np.linalg.solve(prior + noises, surprise)).sum((1, 2))
    fits = (misfit < GATE) | (np.abs(surprise).max((1, 2)) < SAME_PLACE / 2)
    noises = noises * np.maximum(misfit / 3, 1)[:, None, None]  # outliers pull less
    gain = prior @ np.linalg.inv(prior + noises)
    rest = _EYE - gain
    after, posterior = before + (gain @ surprise)[..., 0], rest @ prior
    lasting = rest @ lasting + gain @ noises * LASTING
    for index in fits.nonzero()[0].tolist():
        vine = vines[index]
        vine.base, vine.covariance = after[index], posterior[index]
        vine.lasting, vine.travelled = lasting[index], travelled
    return list(fits)
