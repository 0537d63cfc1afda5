"""`vine-seg segment`: recordings in, COCO masks out."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import numpy as np

from vine_seg_ros.core.cpu import default_threads
from vine_seg_ros.core.drawing import draw_instances
from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.core.frames import Frame
from vine_seg_ros.core.instances import Instances
from vine_seg_ros.labels.coco import write_coco
from vine_seg_ros.labels.model import LabelSet, finder
from vine_seg_ros.perception.pipeline import Pipeline
from vine_seg_ros.perception.settings import DetectionSettings, ModelSettings
from vine_seg_ros.recordings.recording import Recording, frames_of
from vine_seg_ros.recordings.video import write_video
from vine_seg_ros.workflows.overlap import ahead
from vine_seg_ros.workflows.progress import Progress, silent

log = logging.getLogger(__name__)
T = TypeVar("T")
VIDEO_WIDTH = 1280


@dataclass(frozen=True)
class Summary:
    """How much a run found."""

    frames: int
    objects: int


def offline_pipeline(model: ModelSettings, detection: DetectionSettings) -> Pipeline:
    """Both networks run at once here, so they share the threads, which is also more efficient."""
    threads = max((model.threads or default_threads()) // 2, 1)
    return Pipeline(replace(model, threads=threads), detection)


def segment(
    pipeline: Pipeline,
    recordings: Sequence[Recording],
    out: Path,
    *,
    boxes: LabelSet | None = None,
    video: bool = False,
    progress: Progress = silent,
) -> Summary:
    """Write `out/instances.json`, and `out/overlay.mp4` if asked. `boxes` replace detection.

    Decoding, detecting, segmenting and writing each have a thread, with a few frames between them.
    """
    total = (
        sum(each.count or 0 for each in recordings)
        if all(each.count for each in recordings)
        else None
    )
    classes = pipeline.detector.classes if boxes is None else tuple(boxes.categories.values())

    with ExitStack() as stack:
        labels = stack.enter_context(write_coco(out / "instances.json", classes))
        append = stack.enter_context(write_video(out / "overlay.mp4", recordings[0].rate))

        def staged(items: Iterator[T]) -> Iterator[T]:
            return stack.enter_context(closing(ahead(items)))

        frames = staged(_all_frames(recordings))
        if boxes is None:
            detected = staged((frame, pipeline.detect(frame.image)) for frame in frames)
        else:
            detected = _with_boxes(frames, boxes)
        segmented = staged((frame, pipeline.segment(frame.image, each)) for frame, each in detected)
        for frame, found in segmented:
            labels.add(frame.name, found, frame.stamp_ns)
            if video:
                append(draw_instances(frame.image, found, VIDEO_WIDTH))
            progress(labels.image_count, total, f"{labels.object_count} trunks")
    return Summary(labels.image_count, labels.object_count)


def _all_frames(recordings: Sequence[Recording]) -> Iterator[Frame]:
    """A name that an earlier input has used gets its input's number in front."""
    used: set[str] = set()
    for number, recording in enumerate(recordings, 1):
        for frame in frames_of(recording):
            name = frame.name
            while name in used:
                name = f"{number}/{name}"
            if len(recordings) > 1:
                used.add(name)
            yield replace(frame, name=name)


def _with_boxes(frames: Iterator[Frame], labels: LabelSet) -> Iterator[tuple[Frame, Instances]]:
    find = finder(labels.images)
    matched = unmatched = 0
    for frame in frames:
        if (labelled := find(frame.name)) is None:
            unmatched += 1
            continue
        if labelled.shape != frame.image.shape[:2]:
            raise VineSegError(f"the boxes of {frame.name} are for an image of another size")
        matched += 1
        scores = np.array([each.score for each in labelled.objects], np.float32)
        classes = [labels.categories[each.category] for each in labelled.objects]
        yield frame, Instances.of_boxes(labelled.shape, labelled.boxes, scores, classes)
    if not matched:
        raise VineSegError("no frame has the name of an image in --boxes")
    if unmatched:
        log.warning("%d frames are not in --boxes and were left out", unmatched)
