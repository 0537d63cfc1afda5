"""`vine-seg segment`: recordings in, COCO masks out."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from vine_seg_ros.core.cpu import default_threads
from vine_seg_ros.core.drawing import draw_instances
from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.core.folders import replacing_folder
from vine_seg_ros.core.frames import Frame
from vine_seg_ros.core.instances import Instances
from vine_seg_ros.labels.coco import write_coco
from vine_seg_ros.labels.model import LabelledImage, LabelSet, finder, objects_of
from vine_seg_ros.perception.pipeline import Pipeline
from vine_seg_ros.perception.settings import DetectionSettings, ModelSettings
from vine_seg_ros.recordings.recording import Recording, frames_of, total_frames
from vine_seg_ros.recordings.video import write_video
from vine_seg_ros.workflows.overlap import ahead, shared_out
from vine_seg_ros.workflows.progress import Progress, silent

log = logging.getLogger(__name__)
FRAMES_WORTH_MORE_LOADS = 200
VIDEO_WIDTH = 1280


@dataclass(frozen=True)
class Summary:
    """How much a run found."""

    frames: int
    objects: int


def pipelines_for(
    recordings: Sequence[Recording], model: ModelSettings, detection: DetectionSettings
) -> list[Pipeline]:
    """Threads that each take a frame of their own get more done than threads that share one."""
    frames = total_frames(recordings)
    if frames is not None and frames < FRAMES_WORTH_MORE_LOADS:
        return [Pipeline(model, detection)]
    single = replace(model, threads=1)
    first = Pipeline(single, detection)
    count = 1 if first.segmenter.network.on_gpu else model.threads or default_threads()
    return [first, *(Pipeline(single, detection) for _ in range(count - 1))]


def segment(
    pipelines: Sequence[Pipeline],
    recordings: Sequence[Recording],
    out: Path,
    *,
    boxes: LabelSet | None = None,
    video: bool = False,
    bag: bool = False,
    progress: Progress = silent,
) -> Summary:
    """Write `out/instances.json`, and if asked `overlay.mp4` and `bag`. `boxes` replace detection.

    Decoding, each pipeline and writing have a thread of their own, a few frames apart.
    """
    total = total_frames(recordings)
    classes = pipelines[0].detector.classes if boxes is None else tuple(boxes.categories.values())
    names = dict(enumerate(dict.fromkeys(classes), 1))
    ids = {name: number for number, name in names.items()}
    with ExitStack() as stack:
        labels = stack.enter_context(write_coco(out / "instances.json", names, "vine-seg segment"))
        if bag:
            from vine_seg_ros.recordings.result_bag import write_results  # slow to import

            staged = stack.enter_context(replacing_folder(out / "bag"))
            record = stack.enter_context(write_results(staged, recordings[0].rate))
        append = stack.enter_context(write_video(out / "overlay.mp4", recordings[0].rate))
        frames = stack.enter_context(closing(ahead(_all_frames(recordings))))
        work = ((frame, None) for frame in frames) if boxes is None else _with_boxes(frames, boxes)
        jobs = (partial(_infer, frame, given) for frame, given in work)
        for frame, found in stack.enter_context(closing(shared_out(jobs, pipelines))):
            objects = objects_of(found, ids)
            labels.add(LabelledImage(frame.name, found.shape, objects, stamp_ns=frame.stamp_ns))
            if bag:
                record(frame, found)
            if video:
                append(draw_instances(frame.image, found, VIDEO_WIDTH))
            progress(labels.image_count, total, f"{labels.object_count} trunks")
    return Summary(labels.image_count, labels.object_count)


def _infer(frame: Frame, given: Instances | None, pipeline: Pipeline) -> tuple[Frame, Instances]:
    return frame, pipeline(frame.image) if given is None else pipeline.segment(frame.image, given)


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
    matched: set[str] = set()
    unmatched = 0
    for frame in frames:
        if (labelled := find(frame.name)) is None:
            unmatched += 1
            continue
        if labelled.shape != frame.image.shape[:2]:
            raise VineSegError(f"the boxes of {frame.name} are for an image of another size")
        if labelled.name in matched:
            raise VineSegError(
                f"{frame.name} is the second frame that fits {labelled.name} in --boxes"
            )
        matched.add(labelled.name)
        scores = np.array([each.score for each in labelled.objects], np.float32)
        classes = [labels.categories[each.category] for each in labelled.objects]
        yield frame, Instances.of_boxes(labelled.shape, labelled.boxes, scores, classes)
    if not matched:
        raise VineSegError("no frame has the name of an image in --boxes")
    if unmatched:
        log.warning("%d frames are not in --boxes and were left out", unmatched)
