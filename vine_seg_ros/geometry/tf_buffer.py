"""A TF buffer like tf2's, which needs no ROS and so serves the node and bags alike."""

import math
import threading
import time
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.core.units import NANOSECONDS
from vine_seg_ros.geometry.poses import IDENTITY, Pose, pose_of, slerp

T = TypeVar("T")
HISTORY_NS = 10 * NANOSECONDS
TIME_JUMP_NS = NANOSECONDS // 2  # a stamp this far behind the newest clears its link's history
MAX_GAP_NS = 2 * NANOSECONDS  # between two samples, for a pose to be interpolated
MAX_FRAMES, MAX_SAMPLES = 1000, 10_000  # in the tree, and for each link


class NotYetError(VineSegError):
    """The data for a stamp is missing, but its source is only a little behind."""


def retry_on_arrival(attempt: Callable[[], T], arrived: threading.Condition, deadline: float) -> T:
    """Call `attempt` with the condition held, and again on each notification while it is too early.

    Its NotYetError is passed on once `time.monotonic()` has reached `deadline`.
    """
    with arrived:
        while True:
            try:
                return attempt()
            except NotYetError:
                if (seconds := deadline - time.monotonic()) <= 0:
                    raise
            arrived.wait(seconds)


@dataclass
class _Link:
    """A frame's pose in its parent: static, or samples of position and unit quaternion."""

    parent: str
    static: Pose | None
    stamps: list[int] = field(default_factory=list)  # ascending
    samples: list[tuple[Sequence[float], Sequence[float]]] = field(default_factory=list)


class TfBuffer:
    """The tree of coordinate frames over the last ten seconds. Any thread may add and look up."""

    def __init__(self) -> None:
        self._links: dict[str, _Link] = {}  # by child frame
        self._frames: set[str] = set()
        self._arrived = threading.Condition(threading.Lock())  # also guards the two above

    def __contains__(self, frame: str) -> bool:
        return frame in self._frames

    def add(
        self,
        parent: str,
        child: str,
        stamp_ns: int | None,
        position: Sequence[float],
        quaternion: Sequence[float],
    ) -> None:
        """Store the pose of `child` in `parent`: static without a stamp, and ignored if invalid."""
        length = math.hypot(*quaternion)
        if parent == child or not (abs(length - 1) < 0.1 and math.hypot(*position) < 1e9):
            return
        with self._arrived:
            if len(self._frames) >= MAX_FRAMES and not {parent, child} <= self._frames:
                return
            self._arrived.notify_all()  # they wake when the lock is released
            self._frames |= {parent, child}
            if stamp_ns is None:
                self._links[child] = _Link(parent, pose_of(position, quaternion))
                return
            link = self._links.get(child)
            if not (link and link.parent == parent and link.stamps) or (
                stamp_ns < link.stamps[-1] - TIME_JUMP_NS
            ):
                link = self._links[child] = _Link(parent, None)
            start = bisect_left(link.stamps, stamp_ns)
            end = start + (link.stamps[start : start + 1] == [stamp_ns])  # to replace a duplicate
            link.stamps[start:end] = [stamp_ns]
            link.samples[start:end] = [(position, [each / length for each in quaternion])]
            expired = max(
                bisect_left(link.stamps, stamp_ns - HISTORY_NS), len(link.stamps) - MAX_SAMPLES
            )
            del link.stamps[:expired], link.samples[:expired]

    def lookup(
        self, target: str, source: str, stamp_ns: int, ahead_ns: int = 0, deadline: float = 0.0
    ) -> Pose:
        """The pose of `source` in `target`, extrapolated by no more than `ahead_ns`.

        It waits for transforms that are merely late until `deadline`, a `time.monotonic()`. An
        error's text names the missing transform.
        """
        return retry_on_arrival(
            lambda: self._between(target, source, stamp_ns, ahead_ns), self._arrived, deadline
        )

    def _between(self, target: str, source: str, stamp_ns: int, ahead_ns: int) -> Pose:
        up, down = self._ancestry(source), self._ancestry(target)
        common = next((each for each in up if each in down), None)
        if common is None:
            raise VineSegError(f"TF from {source} to {target}")
        pose = self._compose(up[: up.index(common)], stamp_ns, ahead_ns)
        if target == common:
            return pose
        return np.linalg.inv(self._compose(down[: down.index(common)], stamp_ns, ahead_ns)) @ pose

    def _ancestry(self, frame: str) -> list[str]:
        """The frame, its parent, and so on up to the root or to a loop."""
        chain = [frame]
        while (link := self._links.get(chain[-1])) and link.parent not in chain:
            chain.append(link.parent)
        return chain

    def _compose(self, chain: list[str], stamp_ns: int, ahead_ns: int) -> Pose:
        """The pose of the chain's first frame in the parent of its last."""
        pose = IDENTITY
        for child in chain:
            step = _interpolate(child, self._links[child], stamp_ns, ahead_ns)
            pose = step if pose is IDENTITY else step @ pose
        return pose


def _interpolate(child: str, link: _Link, stamp_ns: int, ahead_ns: int) -> Pose:
    if link.static is not None:
        return link.static
    stamps, after = link.stamps, bisect_left(link.stamps, stamp_ns)
    if stamps[after : after + 1] == [stamp_ns]:
        return pose_of(*link.samples[after])
    before = min(after, len(stamps) - 1) - 1  # beyond the newest, the last two are extrapolated
    if (
        before < 0
        or stamp_ns > stamps[-1] + ahead_ns
        or stamps[before + 1] - stamps[before] > MAX_GAP_NS
    ):
        kind = NotYetError if 0 < stamp_ns - stamps[-1] < MAX_GAP_NS else VineSegError
        raise kind(
            f"TF from {child} to {link.parent} at the image's stamp "
            f"(the newest is {(stamps[-1] - stamp_ns) / NANOSECONDS:+.2f} s from it)"
        )
    fraction = (stamp_ns - stamps[before]) / (stamps[before + 1] - stamps[before])
    (start, start_rotation), (end, end_rotation) = link.samples[before : before + 2]
    position = [a + fraction * (b - a) for a, b in zip(start, end, strict=True)]
    return pose_of(position, slerp(start_rotation, end_rotation, fraction))
