"""Runs the model over recordings, in this process or on a cluster's worker alike."""

import sys
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from vine_seg_ros.batch.journal import Row, row_of
from vine_seg_ros.batch.pipeline_pool import PipelinePool
from vine_seg_ros.core.concurrency import in_threads
from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.datasets.labels import LabelledImage, objects_of
from vine_seg_ros.frames.frame import Frame
from vine_seg_ros.frames.instances import Instances
from vine_seg_ros.geometry.crops import CROP_SIZE
from vine_seg_ros.perception.pipeline import Pipeline
from vine_seg_ros.perception.runtimes.model_folder import NETWORKS
from vine_seg_ros.perception.settings import DetectionSettings, ModelSettings
from vine_seg_ros.recordings.recording import Recording, frames_of


@dataclass(frozen=True)
class Recipe:
    """All that decides a recording's result."""

    model: ModelSettings
    detection: DetectionSettings
    topic: str | None = None


@dataclass(eq=False)
class WorkItem:
    """One INPUT, and how far it has got."""

    path: Path
    number: int = 1  # among the inputs
    key: str = ""
    start: int | None = 0  # the index of its next frame; None if it is finished
    recording: Recording | None = None
    failure: str = ""

    def fail(self, error: Exception) -> None:
        """Note the reason, with the input's name in it."""
        reason = str(error) or type(error).__name__
        self.failure = reason if str(self.path) in reason else f"{self.path}: {reason}"


@dataclass(frozen=True, eq=False)
class Item:
    """A frame on its way. After a task's last frame comes one item without."""

    task: WorkItem
    frame: Frame | None = None
    found: Instances | None = None


def unused(name: str, number: int, used: set[str]) -> str:
    """A name that an earlier input has used gets its own input's number in front."""
    while name in used:
        name = f"{number}/{name}"
    used.add(name)
    return name


def items_of(tasks: Iterable[WorkItem]) -> Iterator[Item]:
    """The frames that are left. A recording that breaks is noted, and the next one follows."""
    for task in tasks:
        if task.recording and task.start is not None:
            rest = range(task.start, sys.maxsize) if task.start else None
            try:
                yield from (Item(task, frame) for frame in frames_of(task.recording, rest))
            except (VineSegError, OSError) as error:
                task.fail(error)
            yield Item(task)


def identity_of(pipeline: Pipeline) -> str:
    """Equal for two pipelines only if they have the same networks and the same manifest."""
    manifest = pipeline.manifest
    # A model folder of format 1 keeps the identity under which earlier releases stored its results.
    implied = (
        f", default_classes={manifest.classes}, crop_widths={(CROP_SIZE,)}, needs_vnni={NETWORKS}"
    )
    return repr((pipeline.model_hash, manifest)).replace(implied, "")


def inferred(items: Iterable[Item], pipelines: PipelinePool) -> Generator[Item, None, None]:
    """The items in order, segmented. One that has boxes keeps them."""
    jobs = (partial(_infer, each, pipelines) for each in items)
    with pipelines.filling(), closing(in_threads(jobs, pipelines.size)) as results:
        yield from results


def _infer(item: Item, pipelines: PipelinePool) -> Item:
    if not item.frame:
        return item
    with pipelines.borrowed() as pipeline:
        boxes = pipeline.detect(item.frame.image) if item.found is None else item.found
        return replace(item, found=pipeline.segment(item.frame.image, boxes))


def result_row(frame: Frame, found: Instances, names: dict[int, str]) -> Row:
    """For the journal."""
    objects = objects_of(found, {name: number for number, name in names.items()})
    return row_of(
        frame.index, LabelledImage(frame.name, found.shape, objects, stamp_ns=frame.stamp_ns)
    )
