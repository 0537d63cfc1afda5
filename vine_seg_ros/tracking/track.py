"""The states of a track, and the track of one box in the image."""

from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from vine_seg_ros.core.arrays import Array

HITS_TO_CONFIRM = 5
MAX_MISSES = 5  # frames in a row
MAX_OCCLUSION = 1.0  # seconds that a once confirmed track lasts, however many frames it misses
MIN_VELOCITY_GAIN = 0.3


class TrackState(Enum):
    """Where a box's track, or a landmark, is in its life.

    TENTATIVE ─► CONFIRMED, as it is matched; either ─► MISSED and back; MISSED ─► REMOVED.
    """

    TENTATIVE = auto()  # matched too seldom to be trusted yet
    CONFIRMED = auto()
    MISSED = auto()  # not in the newest frame, but its id can return; ByteTrack's "lost"
    REMOVED = auto()  # its id will not appear again


@dataclass(eq=False)
class BoxTrack:
    """One object's box, with a constant-velocity model of its motion in the image."""

    box: Array  # x1, y1, x2, y2 when it was last matched
    time: float  # of that match, in seconds
    velocity: Array  # x, y, x, y in pixels a second, so that a predicted box keeps its size
    is_vine: bool
    state: TrackState = TrackState.TENTATIVE
    hits: int = 1
    misses: int = 0  # in a row

    def predict(self, time: float) -> Array:
        """Its box at a later time."""
        return self.box + self.velocity * (time - self.time)

    def mark_hit(self, box: Array, time: float) -> None:
        """Take a matched box. The velocity is a mean at first, and then an exponential average."""
        x1, y1, x2, y2 = ((box - self.box) / (2 * (time - self.time))).tolist()
        measured = np.array([x1 + x2, y1 + y2] * 2)  # of the box's centre
        self.velocity += (measured - self.velocity) * max(1 / self.hits, MIN_VELOCITY_GAIN)
        self.box, self.time, self.hits, self.misses = box, time, self.hits + 1, 0
        self.state = TrackState.CONFIRMED if self.hits >= HITS_TO_CONFIRM else TrackState.TENTATIVE

    def mark_missed(self, time: float, after_pause: bool) -> None:
        """Count a frame without a match. After a pause in the frames, one miss is too many."""
        self.misses += 1
        occluded = self.hits >= HITS_TO_CONFIRM and time - self.time <= MAX_OCCLUSION
        expired = (after_pause or self.misses > MAX_MISSES) and not occluded
        self.state = TrackState.REMOVED if expired else TrackState.MISSED
