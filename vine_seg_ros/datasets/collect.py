"""`vine-seg collect`: adds frames from recordings to a project."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial

import numpy as np

from vine_seg_ros.core.concurrency import batched_by_time, in_threads, prefetch
from vine_seg_ros.core.progress import Progress, silent
from vine_seg_ros.datasets.project.project import Project
from vine_seg_ros.frames.frame import Frame
from vine_seg_ros.frames.thumbnails import (
    NEAR_DUPLICATE,
    distances,
    normalised,
    sharpness,
    thumbnail_of,
)
from vine_seg_ros.recordings.recording import Recording, frames_of, total_frames
from vine_seg_ros.recordings.selection import pick


@dataclass(frozen=True)
class Collected:
    """How many frames were picked, and how many of those were new to the project."""

    picked: int
    added: int


def collect(
    project: Project, recordings: Sequence[Recording], count: int = 0, progress: Progress = silent
) -> Collected:
    """Add `count` sharp and varied frames or, for 0, all of them."""
    wanted: Sequence[set[int] | None] = [None] * len(recordings)
    picked, total = 0, total_frames(recordings)
    if count:
        picked, wanted = _choose(project, recordings, count, progress)
        total = sum(len(each or ()) for each in wanted)
    done = added = 0
    for recording, only in zip(recordings, wanted, strict=True):
        if only == set():
            continue
        origin = str(recording.path.resolve())
        staging = (partial(project.stage, each, origin) for each in frames_of(recording, only))
        with closing(in_threads(staging)) as staged_frames:
            for batch in batched_by_time(staged_frames):
                with project.database.writing():
                    added += sum(project.add_staged(staged)[1] for staged in batch)
                done += len(batch)
                progress(done, total, "adding frames")
    return Collected(picked or done, added)


def _choose(
    project: Project, recordings: Sequence[Recording], count: int, progress: Progress
) -> tuple[int, list[set[int] | None]]:
    """How many frames are picked, and each recording's picks that are new to the project."""
    places, packed, sharpnesses, total = [], bytearray(), [], total_frames(recordings)
    with closing(prefetch(_numbered(recordings))) as frames:
        for number, frame in frames:
            places.append((number, frame.index))
            packed += thumbnail_of(frame.image).tobytes()
            sharpnesses.append(sharpness(frame.image))
            progress(len(places), total, "choosing frames")
    thumbnails = np.frombuffer(packed, np.uint8).reshape(len(places), -1)
    picks, known = pick(thumbnails, np.array(sharpnesses), count), normalised(project.thumbnails())
    wanted: list[set[int]] = [set() for _ in recordings]
    for each, vector in zip(picks, normalised(thumbnails[picks]), strict=True):
        if (distances(known, vector) > NEAR_DUPLICATE).all():
            wanted[places[each][0]].add(places[each][1])
    return len(picks), [*wanted]


def _numbered(recordings: Iterable[Recording]) -> Iterator[tuple[int, Frame]]:
    for number, recording in enumerate(recordings):
        for frame in frames_of(recording):
            yield number, frame
