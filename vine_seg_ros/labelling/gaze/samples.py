"""Gaze samples, whatever tracker they came from."""

import math
from array import array
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from vine_seg_ros.core.arrays import Array, Shape
from vine_seg_ros.core.errors import VineSegError

MAX_SAMPLES = 20_000_000
UNITS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
USUAL_STEP = 0.012  # seconds between a typical tracker's samples


@dataclass(frozen=True, eq=False)
class Gaze:
    """A recording's samples in time order. The origin is top left; an unusable point is NaN."""

    path: Path
    format: str
    times: Array  # seconds, on the tracker's clock
    points: Array  # (n, 2)
    normalised: bool  # whether points are fractions of the frame, or else pixels
    dropped: Counter[str]  # how many samples are unusable, by reason
    frames: Array | None = None  # each sample's index in the video, or in `stills`
    stills: tuple[str, ...] = ()  # the images on a screen
    scene: Shape | None = None  # the size of the tracker's own camera, where that is known


class SampleBuffer:
    """Gathers a reader's samples in compact arrays."""

    def __init__(self, path: Path) -> None:
        self._path, self._values = path, array("d")
        self.dropped: Counter[str] = Counter()

    def add(self, time: float, x: float, y: float, frame: float = 0, problem: str = "") -> None:
        """Add a sample. `problem` is the reason why it cannot be used, if there is one."""
        if problem := problem or ("" if math.isfinite(x + y) else "no gaze point"):
            self.dropped[problem] += 1
            x = y = math.nan
        if len(self._values) >= 4 * MAX_SAMPLES:
            raise VineSegError(f"{self._path} has more than the limit of {MAX_SAMPLES:,} samples")
        self._values.extend((time, x, y, frame))

    def columns(self) -> tuple[Array, Array, Array]:
        """Times, points and frames, in the order in which they came."""
        if not self._values:
            raise VineSegError(f"{self._path} holds no gaze sample")
        table = np.frombuffer(self._values).reshape(-1, 4)
        return table[:, 0], table[:, 1:3], np.clip(table[:, 3], -1, 2**31).astype(np.int64)


def seconds_per_unit(times: Array) -> float:
    """Guess the unit of times from their rate. It is right for 3 to 2,500 samples a second."""
    steps = np.diff(times)
    step = np.median(steps[steps > 0]) if (steps > 0).any() else USUAL_STEP
    return min(UNITS.values(), key=lambda unit: abs(math.log(step * unit / USUAL_STEP)))
