"""Runs the model over recordings, both in this process and on a cluster's worker."""

import sys
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from vine_seg_ros.batch.journal import StoredResult, encode_result
from vine_seg_ros.batch.pipeline_pool import PipelinePool
from vine_seg_ros.core.concurrency import in_threads
from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.core.fingerprint import fingerprint, non_defaults
from vine_seg_ros.datasets.labels import LabelledImage, objects_of
from vine_seg_ros.frames.frame import Frame
from vine_seg_ros.frames.instances import Instances
from vine_seg_ros.perception.pipeline import Pipeline
from vine_seg_ros.perception.settings import DetectionSettings, ModelSettings
from vine_seg_ros.recordings.recording import Recording, frames_of


@dataclass(frozen=True)
class SegmentSettings:
    """The settings that decide a recording's results."""

    model: ModelSettings
    detection: DetectionSettings
    topic: str | None = None


@dataclass(eq=False)
class WorkItem:
    """One INPUT of the command, and its progress."""

    path: Path
    number: int = 1  # its position among the inputs, from 1
    key: str = ""  # in the journal
    start: int | None = 0  # the index of its next frame; None if it is finished
    recording: Recording | None = None
    failure: str = ""

    def fail(self, error: Exception) -> None:
        """Record why the input failed, in a message that names it."""
        reason = str(error) or type(error).__name__
        self.failure = reason if str(self.path) in reason else f"{self.path}: {reason}"


@dataclass(frozen=True, eq=False)
class FrameItem:
    """A frame passing through the stages. An item without a frame marks the end of an input."""

    task: WorkItem
    frame: Frame | None = None
    found: Instances | None = None


def unique_name(name: str, number: int, used: set[str]) -> str:
    """Add a name to `used` and return it, with the input's `number` in front if it was taken."""
    while name in used:
        name = f"{number}/{name}"
    used.add(name)
    return name


def frames_to_do(tasks: Iterable[WorkItem]) -> Iterator[FrameItem]:
    """Each input's remaining frames. An input that breaks is marked as failed, and is left."""
    for task in tasks:
        if task.recording and task.start is not None:
            rest = range(task.start, sys.maxsize) if task.start else None
            try:
                yield from (FrameItem(task, frame) for frame in frames_of(task.recording, rest))
            except (VineSegError, OSError) as error:
                task.fail(error)
            yield FrameItem(task)


def model_fingerprint(pipeline: Pipeline) -> str:
    """Equal for two pipelines only if they have the same networks and the same manifest."""
    return fingerprint(pipeline.model_hash, non_defaults(pipeline.manifest))


def run_inference(
    items: Iterable[FrameItem], pipelines: PipelinePool
) -> Generator[FrameItem, None, None]:
    """Detect and segment the items, keeping their order. One that has boxes is only segmented."""
    jobs = (partial(_infer, each, pipelines) for each in items)
    with pipelines.loading_in_background(), closing(in_threads(jobs, pipelines.size)) as results:
        yield from results


def _infer(item: FrameItem, pipelines: PipelinePool) -> FrameItem:
    if not item.frame:
        return item
    with pipelines.borrowed() as pipeline:
        boxes = pipeline.detect(item.frame.image) if item.found is None else item.found
        return replace(item, found=pipeline.segment(item.frame.image, boxes))


def stored_result(frame: Frame, found: Instances, names: dict[int, str]) -> StoredResult:
    """A frame's result as the journal stores it. `names` maps category ids to classes."""
    objects = objects_of(found, {name: number for number, name in names.items()})
    return encode_result(
        frame.index, LabelledImage(frame.name, found.shape, objects, stamp_ns=frame.stamp_ns)
    )
