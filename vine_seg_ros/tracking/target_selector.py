"""Which of a camera's trunks get a mask, and which one is the target. A post is never that."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from vine_seg_ros.core.arrays import Image
from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.frames.camera_state import CameraState
from vine_seg_ros.frames.instances import Instances
from vine_seg_ros.perception.pipeline import Pipeline
from vine_seg_ros.tracking.classes import are_vines
from vine_seg_ros.tracking.localisation import EDGE
from vine_seg_ros.tracking.tracker import Tracker

MODES = ("all", "nearest", "on_demand", "none")
RECENT_FRAMES = 90  # that a selection may refer to
HYSTERESIS = 0.03  # of the image's height, by which a base must be lower to become the nearest
NEARER = 0.1  # metres; the same, where distances are known


@dataclass(frozen=True, eq=False)
class _Seen:
    stamp_ns: int
    found: Instances  # without the posts


class TargetSelector:
    """One camera's state across frames. It resets when time jumps back or the size changes."""

    def __init__(self) -> None:
        self.tracker = Tracker()
        self._reset()

    def _reset(self) -> None:
        self._recent: deque[_Seen] = deque(maxlen=RECENT_FRAMES)
        self._target: int | None = None
        self._nearest: int | None = None

    @property
    def target_state(self) -> str:
        """`none`, `followed`, `missed` in the newest frame, or `lost` until the next selection."""
        if self._target is None:
            return "none"
        if self._target in self._recent[-1].found.ids:
            return "followed"
        return "missed" if self.tracker.knows(self._target) else "lost"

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
        self._target = seen.found.ids[index]

    def look(
        self,
        pipeline: Pipeline,
        image: Image,
        stamp_ns: int,
        mode: str,
        camera_state: CameraState | None = None,
    ) -> tuple[Instances, int | None]:
        """The frame's trunks with ids, segmented as the mode says, and the target's index."""
        found = pipeline.detect(image)
        if self.tracker.breaks_at(stamp_ns, found.shape):
            self._reset()
        found = self.tracker.identify(found, stamp_ns, camera_state)
        if self._target and self._target not in found.ids:
            self._target = self.tracker.survey.aliases.get(self._target, self._target)
        target = found.ids.index(self._target) if self._target in found.ids else None
        vines: list[int] = np.flatnonzero(are_vines(found)).tolist()

        if mode == "all":
            found = pipeline.segment(image, found)
        elif mode != "none":
            chosen = [] if target is None else [target]
            if mode == "nearest" and vines:
                chosen.append(vines[self._choose_nearest(found.take(vines))])
            found = pipeline.segment(image, found, chosen)
        self._recent.append(_Seen(stamp_ns, found.take(vines)))
        return found, target

    def _choose_nearest(self, found: Instances) -> int:
        current = np.array([each == self._nearest for each in found.ids])
        away = np.array([self.tracker.survey.distances.get(each, np.inf) for each in found.ids])
        index = int(np.argmax(found.boxes[:, 3] + HYSTERESIS * found.shape[0] * current))
        # Without depth, the nearest trunks of all have no distance: their bases are out of view.
        too_near = np.isinf(away[index]) and found.boxes[index, 3] > found.shape[0] - EDGE
        if np.isfinite(away).any() and not too_near:
            index = int(np.argmin(away - NEARER * current))
        self._nearest = found.ids[index]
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
