"""Runs the tracker over a recording, for the ids in `--bag` and the files of `--map`."""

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
from vine_seg_ros.tracking.rows import Candidate, gaps_between, nearest_rows
from vine_seg_ros.tracking.tracker import Tracker

PATH_STEP = 0.2  # metres between the stored points of the camera's path


@dataclass(frozen=True)
class MapSummary:
    """How many vines and gaps a written map has."""

    vines: int
    gaps: int


class Mapper:
    """Takes one recording's frames in order, and collects the vines that the robot passes."""

    def __init__(self, rate: float) -> None:
        """`rate`, in frames a second, stands in for the stamps of frames that have none."""
        self._rate, self._tracker = rate, Tracker(on_removed=self._collect)
        self._candidates: list[Candidate] = []
        self._camera_path: list[list[float]] = []

    def add(self, frame: Frame, found: Instances) -> tuple[Instances, list[Trunk]]:
        """Track a frame. Returns its instances with ids, and its trunks of known position."""
        stamp_ns, state = frame.stamp_ns, frame.camera_state
        if stamp_ns is None:
            stamp_ns = round(frame.index * NANOSECONDS / self._rate)
        if state:
            position = transform_points(state.robot_in_target, state.camera_in_robot[:3, 3])[:2]
            if not self._camera_path or math.dist(position, self._camera_path[-1]) > PATH_STEP:
                self._camera_path.append(position.tolist())
        tracked = self._tracker.associate(found, stamp_ns, state)
        return tracked.found, self._tracker.locate(tracked, state)

    def write(self, out: Path) -> MapSummary | None:
        """Write `vines.csv` and `plan.svg` into a folder, unless no frame had a camera state."""
        if not self._camera_path:
            return None
        self._tracker.finish()
        vines = nearest_rows(self._candidates)
        gaps = gaps_between(vines)
        write_vines(out / "vines.csv", vines)
        write_plan(out / "plan.svg", vines, gaps, np.array(self._camera_path))
        return MapSummary(len(vines), len(gaps))

    def _collect(self, landmark: Landmark) -> None:
        if candidate := Candidate.of(landmark):
            self._candidates.append(candidate)
