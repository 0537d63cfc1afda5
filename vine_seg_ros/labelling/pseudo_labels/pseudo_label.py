"""`vine-seg pseudo-label`: from boxes or detections, and a few masks, to masks for all."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from vine_seg_ros.core.arrays import Image
from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.core.progress import Progress, silent
from vine_seg_ros.datasets.formats.reading import holds_labels, read_labels
from vine_seg_ros.datasets.image_files import load_frame
from vine_seg_ros.datasets.labels import LabelledObject, masked, objects_of
from vine_seg_ros.datasets.project.history import FrameLabels
from vine_seg_ros.datasets.project.project import Project
from vine_seg_ros.geometry.boxes import pixel_bounds
from vine_seg_ros.geometry.crops import square_crop, uncrop
from vine_seg_ros.geometry.overlaps import resolve_overlaps
from vine_seg_ros.labelling.dropclick.settings import WeightSettings
from vine_seg_ros.labelling.dropclick.weights import fetch_weights
from vine_seg_ros.labelling.pseudo_labels.filter import MAX_CONTOURS, MIN_PIXELS, MaskStatistics
from vine_seg_ros.labelling.pseudo_labels.teachers import Teacher, TeacherData, train_teacher
from vine_seg_ros.perception.pipeline import Pipeline
from vine_seg_ros.perception.settings import ModelSettings
from vine_seg_ros.recordings.inputs import open_recording
from vine_seg_ros.recordings.recording import frames_of
from vine_seg_ros.training.settings import PseudoLabelSettings

Objects = tuple[LabelledObject, ...]
MAX_UNLABELLED = 10_000  # crops that SSL-ELN keeps in memory, at 48 kB each


@dataclass(frozen=True)
class PseudoLabelResult:
    """What was proposed, and where the filter's histograms are."""

    frames: int
    objects: int
    flagged: int
    reviewed: int  # frames that were left as they are
    histograms: Path


def pseudo_label(
    folder: Path,
    sources: Sequence[Path],
    masks: Path | None,
    settings: PseudoLabelSettings,
    weights: WeightSettings,
    model: ModelSettings,
    progress: Progress = silent,
) -> PseudoLabelResult:
    """Propose the masks in the project in `folder`. The same call again resumes it."""
    examples = read_labels(masks or folder)
    maker = f"pseudo-label by {settings.teacher}"
    with Project.open(folder, create=bool(sources)) as project:
        boxes: dict[int, Objects] = {}
        for frame, objects in _boxes(project, sources, model):
            boxes[frame] = objects
            progress(len(boxes), None, "finding boxes")
        todo = {each: boxes[each] for each in boxes if project.entry(each).state != "reviewed"}
        if not any(todo.values()):
            raise VineSegError(
                f"there is no box to make a mask for; {len(boxes) - len(todo)} of the frames are "
                "reviewed, and stay as they are. For their boxes, name another --project"
            )
        unlabelled = _crops(project, todo) if settings.teacher == "ssl-eln" else []
        data = TeacherData(
            examples,
            unlabelled,
            project.folder,
            lambda step, _: progress(step, settings.steps, "teaching"),
        )
        teacher = train_teacher(data, settings, partial(fetch_weights, weights.weights or "tiny"))

        statistics, frames = list[MaskStatistics](), 0
        for done, (frame, objects) in enumerate(todo.items(), 1):
            entry = project.entry(frame)
            objects, measured = with_masks(teacher, entry.image(), objects)
            confidence = (
                0.0
                if any(each.flag for each in measured)
                else min((o.score for o in objects), default=0.5)
            )
            made = tuple(replace(each, state="proposed", maker=maker) for each in objects)
            if project.propose(entry, FrameLabels(made, confidence=confidence, maker=maker)):
                statistics, frames = statistics + measured, frames + 1
            progress(done, len(todo), "making masks")
        for checkpoint in project.folder.glob("teacher-*.pt"):
            checkpoint.unlink()
    _draw_histograms(histograms := project.folder / "pseudo-label-filter.png", statistics)
    flagged = sum(bool(each.flag) for each in statistics)
    return PseudoLabelResult(frames, len(statistics), flagged, len(boxes) - len(todo), histograms)


def with_masks(
    teacher: Teacher, image: Image, objects: Objects
) -> tuple[Objects, list[MaskStatistics]]:
    """The objects with the teacher's masks and the filter's flags, and each mask's statistics."""
    shape, boxes = (image.shape[0], image.shape[1]), np.reshape([o.box for o in objects], (-1, 4))
    bounds, logits = pixel_bounds(boxes, shape), [teacher(image, box) for box in boxes]
    patches = resolve_overlaps(
        [uncrop(*each) for each in zip(logits, boxes, bounds, strict=True)], bounds
    )
    statistics, made = [MaskStatistics.of(each > 0) for each in logits], []
    for each, patch, (left, top, _, _), measured in zip(
        objects, patches, bounds.tolist(), statistics, strict=True
    ):
        mask = masked((patch, left, top), shape)["mask"] if patch.any() else None
        made.append(replace(each, mask=mask, flag=measured.flag))
    return tuple(made), statistics


def _boxes(
    project: Project, sources: Sequence[Path], model: ModelSettings
) -> Iterator[tuple[int, Objects]]:
    """Each frame's id in the project, to which it is added if need be, with its boxes."""
    detector = cache(lambda: Pipeline(model))

    def detected(image: Image) -> Objects:
        found = detector().detect(image)
        return objects_of(found, {name: project.class_id(name) for name in found.classes})

    for entry in () if sources else list(project.entries("waiting", "proposed")):
        labels = project.read(entry.id)[1]
        if all(each.state == "proposed" for each in labels.objects):  # nobody has begun on it
            yield entry.id, labels.objects or detected(entry.image())
    for source in sources:
        origin = str(source.resolve())
        if not holds_labels(source):
            for frame in frames_of(open_recording(source)):
                yield project.add(frame, origin)[0], detected(frame.image)
            continue
        given = read_labels(source, proposed=True)
        ids = {number: project.class_id(name, number) for number, name in given.categories.items()}
        for index, image in enumerate(given.images):
            if not (image.path or image.embedded):
                raise VineSegError(f"{image.name} is not beside its labels in {source}")
            frame = replace(load_frame(image), index=index, stamp_ns=image.stamp_ns)
            objects = (replace(o, category=ids[o.category]) for o in image.objects if not o.crowd)
            yield project.add_staged(project.stage(frame, origin, image.group))[0], tuple(objects)


def _crops(project: Project, boxes: dict[int, Objects]) -> list[Image]:
    """Square crops of the boxes, from evenly spaced frames if there are too many."""
    every = sum(map(len, boxes.values())) // MAX_UNLABELLED + 1
    crops = []
    for frame in [each for each in boxes if boxes[each]][::every]:
        image = project.entry(frame).image()
        crops += [square_crop(image, np.array(each.box)) for each in boxes[frame]]
    return crops


def _draw_histograms(path: Path, statistics: list[MaskStatistics]) -> None:
    figure = Figure((9, 3.2), layout="constrained")
    left, right = figure.subplots(1, 2)
    left.hist([each.pixels for each in statistics], np.arange(0, 8200, 200).tolist())
    right.hist([min(each.contours, 10) for each in statistics], (np.arange(12) - 0.5).tolist())
    for axes, limit, name in (
        (left, MIN_PIXELS, "pixels"),
        (right, MAX_CONTOURS + 0.5, "contours"),
    ):
        axes.axvline(limit, color="black", linestyle="--")
        axes.set(xlabel=f"{name} in a 128×128 mask", ylabel="masks")
    figure.savefig(path)
