"""Tracks a recording's trunks from frame to frame and, where it can, maps them."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from vine_seg_ros.batch.plan_svg import write_plan
from vine_seg_ros.core.units import NANOSECONDS
from vine_seg_ros.frames.frame import Frame
from vine_seg_ros.frames.instances import Instances
from vine_seg_ros.frames.vines import Trunk, write_vines
from vine_seg_ros.geometry.poses import transform_points
from vine_seg_ros.tracking.landmark import Landmark
from vine_seg_ros.tracking.rows import Passed, beside_the_path, gaps_between
from vine_seg_ros.tracking.tracker import Tracker

WAY_STEP = 0.2  # metres between the points of the camera's way


@dataclass(frozen=True)
class Mapped:
    """How much a map holds."""

    vines: int
    gaps: int


class Mapper:
    """Takes one recording's frames in order."""

    def __init__(self, rate: float) -> None:
        self._rate, self._tracker = rate, Tracker(self._keep)
        self._passed: list[Passed] = []
        self._way: list[list[float]] = []

    def add(self, frame: Frame, found: Instances) -> tuple[Instances, list[Trunk]]:
        """The instances with ids, and the trunks of known position."""
        counted = round(frame.index * NANOSECONDS / self._rate)
        stamp, camera_state = (
            counted if frame.stamp_ns is None else frame.stamp_ns,
            frame.camera_state,
        )
        found = self._tracker.identify(found, stamp, camera_state)
        if not camera_state:
            return found, []
        place = transform_points(camera_state.robot_in_target, camera_state.camera_in_robot[:3, 3])[
            :2
        ].tolist()
        if not self._way or math.dist(place, self._way[-1]) > WAY_STEP:
            self._way.append(place)
        return found, self._tracker.survey.update(found, camera_state)

    def write(self, out: Path) -> Mapped | None:
        """Write `vines.csv` and `plan.svg` into a folder, unless no frame had an outlook."""
        if not self._way:
            return None
        self._tracker.survey.leave()
        vines = beside_the_path(self._passed)
        gaps = gaps_between(vines)
        write_vines(out / "vines.csv", vines)
        write_plan(out / "plan.svg", vines, gaps, np.array(self._way))
        return Mapped(len(vines), len(gaps))

    def _keep(self, sighted: Landmark) -> None:
        if passed := Passed.of(sighted):
            self._passed.append(passed)
