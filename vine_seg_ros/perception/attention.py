"""Which of a camera's trunks get a mask, and which one is the target."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from vine_seg_ros.core.arrays import Image
from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.core.frames import NANOSECONDS
from vine_seg_ros.core.instances import Instances
from vine_seg_ros.perception.following import Follower
from vine_seg_ros.perception.pipeline import Pipeline

MODES = ("all", "nearest", "on_demand", "none")
RECENT_FRAMES = 90  # that a selection may refer to
PAUSE_NS = NANOSECONDS // 2
HYSTERESIS = 0.03  # of the image's height, by which a base must be lower to become the nearest


@dataclass(frozen=True, eq=False)
class _Seen:
    stamp_ns: int
    found: Instances
    numbers: list[int]


class Attention:
    """One camera's state across frames. It resets when time jumps back or the size changes."""

    def __init__(self) -> None:
        self._reset()

    def _reset(self) -> None:
        self._follower = Follower()
        self._recent: deque[_Seen] = deque(maxlen=RECENT_FRAMES)
        self._target: int | None = None
        self._nearest: int | None = None

    @property
    def target_state(self) -> str:
        """`none`, `followed`, `missed` in the newest frame, or `lost` until the next selection."""
        if self._target is None:
            return "none"
        if self._target in self._recent[-1].numbers:
            return "followed"
        return "missed" if self._follower.knows(self._target) else "lost"

    def select(self, x: float, y: float, stamp_ns: int = 0) -> None:
        """Make the trunk at a pixel the target. If there is none, raise and have no target."""
        self._target = None
        seen = next(
            (each for each in reversed(self._recent) if stamp_ns in (0, each.stamp_ns)), None
        )
        if seen is None:
            raise VineSegError(
                f"none of the last {RECENT_FRAMES} results has the stamp of the selection"
            )
        index = _instance_at(seen.found, x, y)
        if index is None:
            raise VineSegError(f"there is no trunk at pixel ({x:g}, {y:g})")
        self._target = seen.numbers[index]

    def look(
        self, pipeline: Pipeline, image: Image, stamp_ns: int, mode: str
    ) -> tuple[Instances, int | None]:
        """The frame's trunks, segmented as the mode says, and the target's index among them."""
        found = pipeline.detect(image)
        elapsed = stamp_ns - self._recent[-1].stamp_ns if self._recent else 0
        if elapsed < 0 or (self._recent and self._recent[-1].found.shape != found.shape):
            self._reset()
        numbers = self._follower.update(found.boxes, after_pause=elapsed > PAUSE_NS)
        target = numbers.index(self._target) if self._target in numbers else None

        if mode == "all":
            found = pipeline.segment(image, found)
        elif mode != "none":
            nearest = self._choose_nearest(found, numbers) if mode == "nearest" else None
            found = pipeline.segment(
                image, found, [each for each in (target, nearest) if each is not None]
            )
        self._recent.append(_Seen(stamp_ns, found, numbers))
        return found, target

    def _choose_nearest(self, found: Instances, numbers: list[int]) -> int | None:
        if not numbers:
            return None
        lead = (
            HYSTERESIS * found.shape[0] * np.array([number == self._nearest for number in numbers])
        )
        index = int(np.argmax(found.boxes[:, 3] + lead))
        self._nearest = numbers[index]
        return index


def _instance_at(found: Instances, x: float, y: float) -> int | None:
    """The owner of a pixel; else, of the boxes around it, the one whose middle is closest."""
    x1, y1, x2, y2 = found.bounds.T
    around: list[int] = np.flatnonzero((x1 <= x) & (x < x2) & (y1 <= y) & (y < y2)).tolist()
    for index in around:
        patch = found.patches[index]
        if patch is not None and patch[int(y) - y1[index], int(x) - x1[index]]:
            return index
    return min(around, key=lambda index: abs(x1[index] + x2[index] - 2 * x), default=None)
