"""`vine-seg import`: merges labels in any format, or another project, into a project."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np

from vine_seg_ros.core.concurrency import batched_by_time, in_threads
from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.core.progress import Progress, silent
from vine_seg_ros.datasets import rle
from vine_seg_ros.datasets.formats.reading import read_labels
from vine_seg_ros.datasets.image_files import load_frame
from vine_seg_ros.datasets.labels import LabelledImage, LabelSet
from vine_seg_ros.datasets.merging import merged
from vine_seg_ros.datasets.project.history import FrameLabels
from vine_seg_ros.datasets.project.lookup import frames_by_name
from vine_seg_ros.datasets.project.project import Project, StagedFrame, is_project
from vine_seg_ros.frames.frame import read_frame
from vine_seg_ros.geometry.boxes import clip_boxes

# A frame with its labels. The frame is a function that stages its image, or a known frame's id.
Incoming = tuple[Callable[[], StagedFrame] | int, FrameLabels]
NO_IMAGE = "images are neither beside their labels nor in the project, and were skipped"


@dataclass
class Imported:
    """What an import did. `remarks` counts what it skipped or left unchanged, by reason."""

    added: int = 0
    matched: int = 0
    objects: int = 0
    remarks: Counter[str] = field(default_factory=Counter)


def import_labels(
    folder: Path, source: Path, replacing: bool = False, progress: Progress = silent
) -> Imported:
    """Merge into the project in `folder`. Label files are read whole before anything changes."""
    result = Imported()
    if is_project(source):
        with Project.open(source) as other:
            total = sum(1 for _ in other.entries())
            with Project.open(folder, create=True) as project:
                incoming = _from_project(project, other, result.remarks)
                _store(project, other.classes(), incoming, replacing, result, total, progress)
        return result

    labels = read_labels(source, _frames_in(folder))
    result.remarks.update({f"{reason} were skipped": n for reason, n in labels.skipped.items()})
    with Project.open(folder, create=True) as project:
        incoming = _from_files(project, labels, source, result.remarks)
        _store(
            project, labels.categories, incoming, replacing, result, len(labels.images), progress
        )
    if not result.added + result.matched:
        reasons = "; ".join(f"{count} {reason}" for reason, count in result.remarks.items())
        raise VineSegError(f"nothing of {source} was imported: {reasons or 'it lists no image'}")
    return result


def _frames_in(folder: Path) -> LabelSet | None:
    """The project's frames, for matching YOLO text files that come without their images."""
    if not is_project(folder):
        return None
    with Project.open(folder) as project:
        images = (LabelledImage(each.name, each.shape, ()) for each in project.entries())
        return LabelSet(tuple(images), project.classes(), unlabelled=True)


def _store(
    project: Project,
    names: dict[int, str],
    incoming: Iterator[Incoming],
    replacing: bool,
    result: Imported,
    total: int,
    progress: Progress,
) -> None:
    ids: dict[int, int] = {}
    for batch in batched_by_time(in_threads(partial(_staged, *each) for each in incoming)):
        with project.database.writing():
            ids = ids or {number: project.class_id(name, number) for number, name in names.items()}
            for frame, labels in batch:
                number, new = (
                    project.add_staged(frame) if isinstance(frame, StagedFrame) else (frame, False)
                )
                objects = tuple(
                    replace(o, category=ids.get(o.category, o.category)) for o in labels.objects
                )
                after = replace(labels, objects=objects)
                if not (replacing and after.state == "reviewed"):
                    after = merged(project.read(number)[1], after, result.remarks)
                project.edit(number, after)
                result.added += new
                result.matched += not new
                result.objects += len(labels.kept)
        progress(result.added + result.matched, total, "")
    result.remarks = +result.remarks


def _staged(
    frame: Callable[[], StagedFrame] | int, labels: FrameLabels
) -> tuple[StagedFrame | int, FrameLabels]:
    return frame if isinstance(frame, int) else frame(), labels


def _from_project(project: Project, other: Project, remarks: Counter[str]) -> Iterator[Incoming]:
    for listed in other.entries():
        entry, labels = other.read(listed.id)
        if (known := project.with_digest(entry.path.name)) is not None:
            yield known, labels
            continue
        try:
            frame = read_frame(entry.path, entry.source_name, entry.position)
        except VineSegError as error:
            _skip(remarks, error)
            continue
        frame = replace(frame, stamp_ns=entry.stamp_ns, frame_id=entry.frame_id)
        yield partial(project.stage, frame, entry.origin, entry.split), labels


def _from_files(
    project: Project, labels: LabelSet, source: Path, remarks: Counter[str]
) -> Iterator[Incoming]:
    find = frames_by_name(project)
    for index, image in enumerate(labels.images):
        try:
            if image.path or image.embedded:
                frame = replace(load_frame(image), index=index, stamp_ns=image.stamp_ns)
            elif (entry := find(image.name, image.stamp_ns)) is None:
                remarks[NO_IMAGE] += 1
                continue
            elif entry.shape != image.shape:
                raise VineSegError(f"{image.name} has another size than the project's {entry.name}")
            else:
                yield entry.id, _labels(image, source, remarks)
                continue
        except VineSegError as error:
            _skip(remarks, error)
            continue
        stage = partial(project.stage, frame, str(source.resolve()), image.group)
        yield stage, _labels(image, source, remarks)


def _skip(remarks: Counter[str], error: VineSegError) -> None:
    first = next((each for each in remarks if each.startswith("images could not be used")), None)
    remarks[first or f"images could not be used, and were skipped. The first: {error}"] += 1


def _labels(image: LabelledImage, source: Path, remarks: Counter[str]) -> FrameLabels:
    maker, objects = f"import of {source.resolve().name}", []
    state: Literal["reviewed", "proposed"] = "reviewed" if image.reviewed else "proposed"
    for each, box in zip(image.objects, clip_boxes(image.exact_boxes, image.shape), strict=True):
        mask = each.mask if each.mask and rle.area(each.mask) else None
        if mask is None and not np.all(box[2:] > box[:2]):
            remarks["objects are empty or outside their image, and were skipped"] += 1
            continue
        x1, y1, x2, y2 = box.tolist()
        objects.append(replace(each, box=(x1, y1, x2, y2), mask=mask, maker=maker, state=state))
    return FrameLabels(tuple(objects), state, image.partial)
