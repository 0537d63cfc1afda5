"""Finds the frame of the scene video, or the still image, that belongs to each fixation.

Frames come only from the recording's own folder, and must fit it in size and time: a head camera's
gaze means nothing in another camera's frames.
"""

import json
import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from vine_seg_ros.core.arrays import Array, Shape
from vine_seg_ros.core.errors import VineSegError, blaming
from vine_seg_ros.core.images import find_files
from vine_seg_ros.core.tables import number_in, read_table
from vine_seg_ros.frames.frame import Frame, read_frame
from vine_seg_ros.labelling.gaze.fixations import Fixation
from vine_seg_ros.labelling.gaze.samples import Gaze
from vine_seg_ros.recordings.recording import frames_of
from vine_seg_ros.recordings.video import VIDEO_SUFFIXES, Video

log = logging.getLogger(__name__)
FixatedFrame = tuple[Frame, Array]  # a frame, and the pixels (n, 2) that were fixated in it
NAMES = ("world", "scenevideo", "fullstream")  # the stems of the makers' scene videos
INVISIBLE, NEON = (1080, 1088), (1200, 1600)  # the scene cameras' height and width
CLOCKS = ("timestamp_[ns]", "#_timestamps_[seconds]")  # of Pupil Cloud, and of Pupil Player


def with_scene(gaze: Gaze) -> Gaze:
    """Fill in the scene camera's size, from its calibration or its video."""
    calibration = gaze.path.with_name("scene_camera.json")
    if gaze.format.startswith("Pupil Invisible") and calibration.is_file():
        with blaming(calibration):
            middle = json.loads(calibration.read_bytes())["camera_matrix"][0][2]
        name, scene = ("Pupil Invisible", INVISIBLE) if middle < 670 else ("Pupil Neon", NEON)
        return replace(gaze, format=name, scene=scene)
    if gaze.scene is None and not gaze.stills and (video := scene_video(gaze)):
        height, width = next(frames_of(Video(video))).image.shape[:2]
        return replace(gaze, scene=(height, width))
    return gaze


def scene_video(gaze: Gaze) -> Path | None:
    """The video beside the gaze file; for Pupil Core the raw one, without gaze drawn in."""
    folder = gaze.path.absolute().parent
    if folder.parent.name == "exports" and (raw := folder.parent.with_name("world.mp4")).is_file():
        return raw
    videos = [each for each in sorted(folder.iterdir()) if each.suffix.lower() in VIDEO_SUFFIXES]
    videos = [each for each in videos if not each.name.lower().startswith((".", "eye"))]
    named = [each for each in videos if each.stem.lower() in (*NAMES, gaze.path.stem.lower())]
    if len(candidates := named or videos) > 1:
        raise VineSegError(f"{folder} holds several videos; leave only the scene camera's there")
    return candidates[0] if candidates else None


def fixated_frames(gaze: Gaze, fixations: Sequence[Fixation]) -> Iterator[FixatedFrame]:
    """Each frame with its fixations. A video that does not fit the gaze raises at the call."""
    if gaze.stills:
        return _fixated_stills(gaze, fixations)
    if (path := scene_video(gaze)) is None:
        raise VineSegError(f"the scene video is missing; it belongs beside {gaze.path}")
    video = Video(path)
    shape = next(frames_of(video)).image.shape[:2]
    own = [gaze.scene] if gaze.scene else []
    if shape not in ([INVISIBLE, NEON] if gaze.format.endswith("or Neon") else own or [shape]):
        raise VineSegError(
            f"{path} is {shape[1]}×{shape[0]}, so it is not from the scene camera of {gaze.format}"
        )
    indices, points = _frame_indices(gaze, video), defaultdict(list)
    for each in fixations:
        if indices[each.middle] >= 0:
            points[int(indices[each.middle])].append(each.point)
    if outside := len(fixations) - sum(map(len, points.values())):
        log.warning("%d fixations are from before or after the video, and are left out", outside)
    frames = frames_of(video, points) if points else ()
    return ((frame, _pixels(gaze, points[frame.index], shape)) for frame in frames)


def _frame_indices(gaze: Gaze, video: Video) -> Array:
    """Each sample's frame, or -1 where the video has none."""
    count, unit = video.count or 2**31, "s"
    if (clock := _frame_times(video.path)) is not None:
        if video.count and abs(len(clock) - count) > 2 + count / 50:
            raise VineSegError(
                f"{video.path} has {count} frames and the recording's timestamps {len(clock)}, "
                "so it is not the recording's own video"
            )
        values, span = gaze.times, (clock[0], clock[-1] + 1 / video.rate)
        indices = np.minimum(np.searchsorted(clock, values, "right"), count) - 1
    elif gaze.frames is not None:
        values, span, indices, unit = gaze.frames, (0, count - 0.5), gaze.frames, "in frames"
    else:
        values, span = gaze.times, (0, count / video.rate)
        indices = np.floor(np.clip(values * video.rate, -1, count)).astype(np.int64)
    if not (inside := (values >= span[0]) & (values < span[1])).any():
        raise VineSegError(
            f"the gaze runs from {values.min():.3f} to {values.max():.3f} {unit} and {video.path} "
            f"from {span[0]:.3f} to {span[1]:.3f}; they do not overlap"
        )
    return np.where(inside, indices, -1)


def _frame_times(video: Path) -> Array | None:
    """Pupil Labs' time of each frame, on the gaze's clock."""
    if (path := video.with_name("world_timestamps.npy")).is_file():
        with blaming(path):
            return np.array(np.load(path, mmap_mode="r"), float).reshape(-1)
    if not (path := video.with_name("world_timestamps.csv")).is_file():
        return None
    rows = read_table(path, {"time": CLOCKS})
    with blaming(path):
        times: Array = np.array([number_in(row["time"]) for _, row in rows])
        return times * 1e-9 if times[0] > 1e14 else times


def _fixated_stills(gaze: Gaze, fixations: Sequence[Fixation]) -> Iterator[FixatedFrame]:
    assert gaze.frames is not None
    folder, points, files = gaze.path.parent, defaultdict(list), find_files(gaze.path.parent)
    for each in fixations:
        points[int(gaze.frames[each.middle])].append(each.point)
    paths = {}
    for index in points:
        name = gaze.stills[index].replace("\\", "/").casefold()
        exact = [each for each in files if each.relative_to(folder).as_posix().casefold() == name]
        found = exact or [
            each for each in files if name in (each.name.casefold(), each.stem.casefold())
        ]
        if len(found) != 1:
            raise VineSegError(f"{len(found) or 'no'} images below {folder} are called {name}")
        paths[index] = found[0]
    frames = (
        read_frame(path, path.relative_to(folder).as_posix(), index)
        for index, path in paths.items()
    )
    return ((each, _pixels(gaze, points[each.index], each.image.shape[:2])) for each in frames)


def _pixels(gaze: Gaze, points: list[Array], shape: Shape) -> Array:
    """The points in pixels, without those beyond the frame."""
    pixels = np.array(points) * (shape[::-1] if gaze.normalised else 1)
    inside: Array = pixels[(pixels < shape[::-1]).all(1)]
    return inside
