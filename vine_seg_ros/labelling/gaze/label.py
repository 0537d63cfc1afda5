"""`vine-seg gaze`: from an eye tracker's recording to frames with proposals."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from vine_seg_ros.core.arrays import Array
from vine_seg_ros.core.errors import VineSegError, needs_extra
from vine_seg_ros.core.images import write_image
from vine_seg_ros.core.progress import Progress, silent
from vine_seg_ros.datasets.labels import LabelledObject, masked
from vine_seg_ros.datasets.project.history import FrameLabels
from vine_seg_ros.datasets.project.project import Entry, Project
from vine_seg_ros.labelling.dropclick.settings import LabelSettings, WeightSettings
from vine_seg_ros.labelling.gaze.fixations import Fixation, find_fixations
from vine_seg_ros.labelling.gaze.heat_map import draw_heat_map
from vine_seg_ros.labelling.gaze.samples import Gaze
from vine_seg_ros.labelling.gaze.scene import fixated_frames, with_scene
from vine_seg_ros.labelling.gaze.settings import FixationSettings, GazeSettings
from vine_seg_ros.labelling.gaze.trackers.reading import read_gaze
from vine_seg_ros.labelling.loading import load_labeller, sam_folder


@dataclass(frozen=True)
class GazeResult:
    """A summary of a labelled recording."""

    fixations: int
    frames: int
    objects: int
    offset: tuple[float, float]  # pixels that were added to each fixation
    heat_maps: Path


def fixations_in(recording: Path, settings: FixationSettings) -> tuple[Gaze, list[Fixation]]:
    """Read a recording's gaze, and find its fixations. This works without its video."""
    gaze = with_scene(read_gaze(recording, settings))
    return gaze, find_fixations(gaze, settings.duration / 1000)


def label_by_gaze(
    recording: Path,
    folder: Path,
    reading: FixationSettings,
    settings: GazeSettings,
    weights: WeightSettings,
    labelling: LabelSettings,
    progress: Progress = silent,
) -> GazeResult:
    """Add and label each fixated frame in the project in `folder`. Reviewed frames stay."""
    gaze, fixations = fixations_in(recording, reading)
    frames = fixated_frames(gaze, fixations)
    if not fixations:
        dropped = "".join(f"; {count} are unusable: {why}" for why, count in gaze.dropped.items())
        raise VineSegError(
            f"{gaze.path} has no fixation of {reading.duration:g} ms in "
            f"{len(gaze.times)} samples{dropped}"
        )
    with Project.open(folder, create=True) as project:
        points: dict[int, list[Array]] = {}
        for frame, pixels in frames:
            points.setdefault(project.add(frame, str(gaze.path.resolve()))[0], []).append(pixels)
            progress(len(points), None, "adding frames")
        fixated = {project.entry(frame): np.vstack(each) for frame, each in points.items()}
        if not any(map(len, fixated.values())):
            raise VineSegError(f"no fixation of {gaze.path} lies in a frame of its video or images")
        heat_maps = _write_heat_maps(project, gaze, fixated)
        if settings.method == "clicks":
            sam_folder(project, weights, download=True)
        objects, offset = label_fixations(project, fixated, settings, weights, labelling, progress)
    x, y = (offset * next(iter(fixated)).shape[1]).tolist()
    return GazeResult(len(fixations), len(fixated), objects, (x, y), heat_maps)


def label_fixations(
    project: Project,
    fixated: dict[Entry, Array],
    settings: GazeSettings,
    weights: WeightSettings,
    labelling: LabelSettings,
    progress: Progress = silent,
) -> tuple[int, Array]:
    """Propose labels for frames, each given with its fixations (n, 2) in pixels.

    Returns the number of objects, and the shift that was added to the fixations, in frame widths.
    """
    offset, objects = np.zeros(2), 0
    if settings.method == "clicks":
        labeller = load_labeller(project, weights, labelling)
        from vine_seg_ros.labelling.gaze.clicks import estimate_offset, label_frame_by_gaze

        progress(0, len(fixated), "estimating the tracker's offset")
        offset = estimate_offset(labeller, fixated)
    for done, (listed, points) in enumerate(fixated.items(), 1):
        entry, labels = project.read(listed.id)
        if labels.state != "reviewed":
            if settings.method == "clicks":
                labels = label_frame_by_gaze(
                    labeller, entry, labels, points + offset * entry.shape[1]
                )
            else:
                labels = _by_colour(project, entry, points, settings)
            objects += len(labels.kept) * project.propose(entry, labels)
        progress(done, len(fixated), f"{objects} objects")
    return objects, offset


def _by_colour(
    project: Project, entry: Entry, points: Array, settings: GazeSettings
) -> FrameLabels:
    with needs_extra("label"):
        from vine_seg_ros.labelling.gaze.superpixels import segment_by_colour
    maker, category = f"superpixels in {settings.attention}", project.first_class()
    objects = (
        LabelledObject(
            category=category, state="proposed", maker=maker, **masked(each, entry.shape)
        )
        for each in segment_by_colour(entry.image(), points, settings)
    )
    return FrameLabels(tuple(objects), "proposed", confidence=0.0, maker=maker)


def _write_heat_maps(project: Project, gaze: Gaze, fixated: dict[Entry, Array]) -> Path:
    """A heat map for each still image, or one of all a video's samples over its middle frame."""
    folder = project.folder / "gaze"
    if not gaze.stills:
        middle, usable = (
            list(fixated)[len(fixated) // 2],
            gaze.points[np.isfinite(gaze.points[:, 0])],
        )
        fixated = {middle: usable * (middle.shape[::-1] if gaze.normalised else 1)}
    for entry, points in fixated.items():
        picture = draw_heat_map(entry.image(), points / entry.shape[::-1])
        write_image((folder / entry.name).with_suffix(".jpg"), picture)
    return folder
