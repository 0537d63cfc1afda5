"""Decides which of a camera's trunks get a mask, and follows the target that a user selects."""

from collections import deque
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from vine_seg_ros.core.arrays import Image
from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.frames.instances import Instances
from vine_seg_ros.perception.pipeline import Pipeline
from vine_seg_ros.tracking.classes import are_vines
from vine_seg_ros.tracking.localisation import BORDER
from vine_seg_ros.tracking.track import TrackState
from vine_seg_ros.tracking.tracker import TrackedFrame

MODES = ("all", "nearest", "on_demand", "none")
HISTORY = 90  # frames that a selection may refer to
# By how much another trunk must beat the nearest to replace it:
DISTANCE_HYSTERESIS = 0.1  # metres
ROW_HYSTERESIS = 0.03  # of the image's height, by which its base is lower, without distances
_TARGET_STATES = {
    TrackState.TENTATIVE: "followed",
    TrackState.CONFIRMED: "followed",
    TrackState.MISSED: "missed",
    TrackState.REMOVED: "lost",
}


class TargetSelector:
    """For one camera and one thread. A post is never the target or the nearest trunk.

    It forgets both when time jumps back or the image's size changes.
    """

    def __init__(self) -> None:
        self._history: deque[tuple[int, Instances]] = deque(maxlen=HISTORY)  # stamps and vines
        self._target_id: int | None = None
        self._nearest_id: int | None = None
        self._newest: TrackedFrame | None = None

    @property
    def target_state(self) -> str:
        """`none`, `followed`, `missed` in the newest frame, or `lost` until the next selection."""
        if self._target_id is None or self._newest is None:
            return "none"
        return _TARGET_STATES[self._newest.state_of(self._target_id)]

    def select(self, x: float, y: float, stamp_ns: int = 0) -> None:
        """Make the trunk at a pixel the target, from the next frame on.

        Stamp 0 means the newest frame. If there is no trunk, it clears the target and raises.
        """
        self._target_id = None
        vines = next(
            (vines for stamp, vines in reversed(self._history) if stamp_ns in (0, stamp)), None
        )
        if vines is None:
            raise VineSegError(f"none of the last {HISTORY} results has the stamp of the selection")
        index = _instance_at(vines, x, y)
        if index is None:
            raise VineSegError(f"there is no trunk at pixel ({x:g}, {y:g})")
        self._target_id = vines.ids[index]

    def segment(
        self, pipeline: Pipeline, image: Image, tracked: TrackedFrame, mode: str
    ) -> tuple[TrackedFrame, int | None]:
        """The frame with the masks that `mode` asks for, and the target's index if it is there."""
        if tracked.interrupted:
            self._history.clear()
            self._target_id = self._nearest_id = None
        found, target = tracked.found, self._follow_target(tracked)
        vines: list[int] = np.flatnonzero(are_vines(found)).tolist()

        if mode == "all":
            found = pipeline.segment(image, found)
        elif mode != "none":
            chosen = [] if target is None else [target]
            if mode == "nearest" and vines:
                nearest = self._choose_nearest(found.take(vines), tracked.landmarks.distances)
                chosen.append(vines[nearest])
            found = pipeline.segment(image, found, chosen)
        self._history.append((tracked.stamp_ns, found.take(vines)))
        self._newest = replace(tracked, found=found)
        return self._newest, target

    def _follow_target(self, tracked: TrackedFrame) -> int | None:
        """The target's index. If its landmark was merged into another, it takes that one's id."""
        if self._target_id is None:
            return None
        ids = tracked.found.ids
        if self._target_id not in ids:
            self._target_id = tracked.landmarks.aliases.get(self._target_id, self._target_id)
        return ids.index(self._target_id) if self._target_id in ids else None

    def _choose_nearest(self, vines: Instances, known: Mapping[int, float]) -> int:
        """The index of the nearest by the distances that are `known`, or else of the lowest box."""
        current = np.array([each == self._nearest_id for each in vines.ids])
        distances = np.array([known.get(each, np.inf) for each in vines.ids])
        index = int(np.argmax(vines.boxes[:, 3] + ROW_HYSTERESIS * vines.shape[0] * current))
        # Without depth, the nearest trunks of all have no distance: their bases are out of view.
        too_near = np.isinf(distances[index]) and vines.boxes[index, 3] > vines.shape[0] - BORDER
        if np.isfinite(distances).any() and not too_near:
            index = int(np.argmin(distances - DISTANCE_HYSTERESIS * current))
        self._nearest_id = vines.ids[index]
        return index


def _instance_at(found: Instances, x: float, y: float) -> int | None:
    """The instance whose mask has the pixel; else, of the boxes that do, the most centred on it."""
    x1, y1, x2, y2 = found.bounds.T
    containing: list[int] = np.flatnonzero((x1 <= x) & (x < x2) & (y1 <= y) & (y < y2)).tolist()
    for index in containing:
        patch = found.patches[index]
        if patch is not None and patch[int(y) - y1[index], int(x) - x1[index]]:
            return index
    return min(containing, key=lambda index: abs(x1[index] + x2[index] - 2 * x), default=None)
