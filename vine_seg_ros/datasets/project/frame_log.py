"""Stores a live camera's frames in a project."""

import re
from dataclasses import replace

import numpy as np

from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.core.units import NANOSECONDS
from vine_seg_ros.datasets.project.project import Entry, Project
from vine_seg_ros.frames.frame import Frame
from vine_seg_ros.frames.thumbnails import NEAR_DUPLICATE, distances, normalised, thumbnail_of

REMEMBERED = 1000  # how many recent frames a new one is compared with


class FrameLog:
    """Adds frames until the project reaches a size limit, so that a robot cannot fill its disk.

    One thread at a time may use it.
    """

    def __init__(self, project: Project, most_bytes: float) -> None:
        self._project, self._most_bytes = project, most_bytes
        self._recent = normalised(project.thumbnails()[-REMEMBERED:])
        self._bytes = sum(each.stat().st_size for each in project.folder.glob("frames/*/*"))

    def is_novel(self, frame: Frame) -> bool:
        """Whether the frame is no near-duplicate of any recent frame of the project."""
        thumbnail = normalised(thumbnail_of(frame.image)[None])[0]
        return bool((distances(self._recent, thumbnail) > NEAR_DUPLICATE).all())

    def store(self, frame: Frame, origin: str) -> tuple[Entry, bool]:
        """Add the frame, named by camera and stamp. Returns its entry, and whether it is new."""
        if self._bytes >= self._most_bytes:
            raise VineSegError(
                f"the project's frames have reached max_gigabytes, {self._most_bytes / 1e9:g}"
            )
        seconds, rest = divmod(frame.stamp_ns or 0, NANOSECONDS)
        camera = re.sub(r"\W", "_", frame.frame_id, flags=re.ASCII)[:60] or "frame"
        named = replace(frame, name=f"{camera}_{seconds}_{rest:09}.jpg")
        number, new = self._project.add(named, origin)
        entry = self._project.entry(number)
        if new:
            self._bytes += entry.path.stat().st_size
            thumbnail = normalised(thumbnail_of(frame.image)[None])
            self._recent = np.vstack([self._recent, thumbnail])[-REMEMBERED:]
        return entry, new
