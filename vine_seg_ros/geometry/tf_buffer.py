"""A tree of frames through time, as tf2 keeps it; for the live node and for bags alike."""

import math
import threading
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.core.units import NANOSECONDS
from vine_seg_ros.geometry.poses import IDENTITY, Pose, pose_of, slerp

HISTORY_NS = 10 * NANOSECONDS
JUMP_NS = NANOSECONDS // 2  # a stamp that is older by more has not merely been overtaken
LONGEST_GAP_NS = 2 * NANOSECONDS  # that is interpolated across
MOST_FRAMES, MOST_SAMPLES = 1000, 10_000


class NotYetError(VineSegError):
    """What is missing may still arrive."""


@dataclass
class _Link:
    parent: str
    fixed: Pose | None
    stamps: list[int] = field(default_factory=list)
    samples: list[tuple[Sequence[float], Sequence[float]]] = field(default_factory=list)


class TfBuffer:
    """Any thread may add and look up."""

    def __init__(self) -> None:
        self._links: dict[str, _Link] = {}  # by child
        self._frames: set[str] = set()
        self._lock = threading.Lock()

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
        """The pose of `child` in `parent`; without a stamp, for all time. Nonsense is ignored."""
        length = math.hypot(*quaternion)
        if parent == child or not (abs(length - 1) < 0.1 and math.hypot(*position) < 1e9):
            return
        with self._lock:
            if len(self._frames) >= MOST_FRAMES and not {parent, child} <= self._frames:
                return
            self._frames |= {parent, child}
            if stamp_ns is None:
                self._links[child] = _Link(parent, pose_of(position, quaternion))
                return
            link = self._links.get(child)
            if not (link and link.parent == parent and link.stamps) or (
                stamp_ns < link.stamps[-1] - JUMP_NS
            ):
                link = self._links[child] = _Link(parent, None)
            place = bisect_left(link.stamps, stamp_ns)
            end = place + (link.stamps[place : place + 1] == [stamp_ns])
            link.stamps[place:end] = [stamp_ns]
            link.samples[place:end] = [(position, [each / length for each in quaternion])]
            old = max(
                bisect_left(link.stamps, stamp_ns - HISTORY_NS), len(link.stamps) - MOST_SAMPLES
            )
            del link.stamps[:old], link.samples[:old]

    def lookup(self, target: str, source: str, stamp_ns: int, ahead_ns: int = 0) -> Pose:
        """The pose of `source` in `target`, extrapolated by no more than `ahead_ns`."""
        with self._lock:
            up, down = self._ancestry(source), self._ancestry(target)
            common = next((each for each in up if each in down), None)
            if common is None:
                raise VineSegError(f"TF from {source} to {target}")
            pose = self._along(up[: up.index(common)], stamp_ns, ahead_ns)
            if target == common:
                return pose
            return np.linalg.inv(self._along(down[: down.index(common)], stamp_ns, ahead_ns)) @ pose

    def _ancestry(self, frame: str) -> list[str]:
        chain = [frame]
        while (link := self._links.get(chain[-1])) and link.parent not in chain:
            chain.append(link.parent)
        return chain

    def _along(self, chain: list[str], stamp_ns: int, ahead_ns: int) -> Pose:
        pose = IDENTITY
        for child in chain:
            step = _at(child, self._links[child], stamp_ns, ahead_ns)
            pose = step if pose is IDENTITY else step @ pose
        return pose


def _at(child: str, link: _Link, stamp_ns: int, ahead_ns: int) -> Pose:
    if link.fixed is not None:
        return link.fixed
    stamps, late = link.stamps, bisect_left(link.stamps, stamp_ns)
    if stamps[late : late + 1] == [stamp_ns]:
        return pose_of(*link.samples[late])
    early = min(late, len(stamps) - 1) - 1
    if (
        early < 0
        or stamp_ns > stamps[-1] + ahead_ns
        or stamps[early + 1] - stamps[early] > LONGEST_GAP_NS
    ):
        kind = NotYetError if 0 < stamp_ns - stamps[-1] < LONGEST_GAP_NS else VineSegError
        raise kind(
            f"TF from {child} to {link.parent} at the image's stamp "
            f"(the newest is {(stamps[-1] - stamp_ns) / NANOSECONDS:+.2f} s from it)"
        )
    share = (stamp_ns - stamps[early]) / (stamps[early + 1] - stamps[early])
    (here, facing), (there, turned) = link.samples[early : early + 2]
    position = [a + share * (b - a) for a, b in zip(here, there, strict=True)]
    return pose_of(position, slerp(facing, turned, share))
