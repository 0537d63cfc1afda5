"""`vine-seg segment`: recordings in, COCO masks out."""

import logging
from collections import Counter
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from vine_seg_ros.batch.given_boxes import with_boxes
from vine_seg_ros.batch.inference import (
    SegmentSettings,
    WorkItem,
    frames_to_do,
    model_fingerprint,
    run_inference,
    stored_result,
    unique_name,
)
from vine_seg_ros.batch.journal import PATH_DIGITS, Journal, open_journal
from vine_seg_ros.batch.keys import key_of, run_fingerprint
from vine_seg_ros.batch.legacy_keys import legacy_keys, legacy_path_key
from vine_seg_ros.batch.mapping import Mapper, MapSummary
from vine_seg_ros.batch.outputs import ExtraOutputs, Write
from vine_seg_ros.batch.pipeline_pool import PipelinePool
from vine_seg_ros.core.concurrency import prefetch
from vine_seg_ros.core.errors import VineSegError, needs_extra
from vine_seg_ros.core.progress import Progress, silent
from vine_seg_ros.datasets.formats.coco import check_maker, write_coco
from vine_seg_ros.datasets.labels import LabelSet, Thresholds
from vine_seg_ros.perception.pipeline import Pipeline
from vine_seg_ros.recordings.inputs import open_recording
from vine_seg_ros.recordings.recording import total_frames

log = logging.getLogger(__name__)
MAKER = "vine-seg segment"
NO_EXTRAS = ExtraOutputs()


@dataclass(frozen=True)
class Summary:
    """How much a run found, and why any inputs failed."""

    frames: int
    objects: int
    classes: tuple[str, ...]
    failures: list[str]
    mapped: MapSummary | None


def segment(
    inputs: Sequence[Path],
    out: Path,
    settings: SegmentSettings,
    boxes: LabelSet | None = None,
    extras: ExtraOutputs = NO_EXTRAS,
    cluster: str | None = None,
    progress: Progress = silent,
) -> Summary:
    """Write `out/instances.json` and the extra outputs. `boxes` replace detection.

    Without boxes or extras, it resumes where an earlier run stopped. It raises if every input
    fails.
    """
    afresh = bool(extras) or boxes is not None
    if cluster and afresh:
        raise VineSegError("--cluster does not go with --video, --bag, --map or --boxes")
    if extras.map and len(inputs) > 1:
        raise VineSegError("--map takes one bag, since each has an odometry frame of its own")
    check_maker(out / "instances.json", MAKER)
    tasks = [
        _opened(WorkItem(path, number), settings, extras) for number, path in enumerate(inputs, 1)
    ]
    recordings = [each.recording for each in tasks if each.recording]
    if not recordings:
        raise _all_failed(tasks)
    total = total_frames(recordings)
    pipelines = PipelinePool(settings.model, settings.detection, 0 if cluster else total)
    names, mapper = _categories(pipelines.first, boxes), Mapper(recordings[0].rate)
    thresholds = _thresholds(pipelines.first) if boxes is None else boxes.thresholds

    with open_journal(out) as journal:
        done = _resume(journal, tasks, settings, pipelines.first, boxes is None, afresh)
        with extras.writing(out, mapper, recordings[0].rate) as write:
            if cluster:
                counts = _run_on_cluster(cluster, tasks, settings, pipelines.first, names, journal)
            else:
                counts = _run_locally(tasks, pipelines, boxes, names, journal, write)
            with closing(counts):
                for count in counts:
                    progress(done := done + count, total, "")
            if all(each.failure for each in tasks):
                raise _all_failed(tasks)
            frames, objects = _write_instances(out, tasks, names, thresholds, journal)
        if len(tasks) == 1:
            journal.keep_only([])  # with several inputs the results stay, for a run that adds more
    failures = [each.failure for each in tasks if each.failure]
    mapped = mapper.write(out) if extras.map else None
    return Summary(frames, objects, tuple(names.values()), failures, mapped)


def _opened(task: WorkItem, settings: SegmentSettings, extras: ExtraOutputs) -> WorkItem:
    try:
        task.recording = extras.source(open_recording(task.path, settings.topic))
    except (VineSegError, OSError) as error:
        task.fail(error)
    return task


def _all_failed(tasks: Sequence[WorkItem]) -> VineSegError:
    return VineSegError("\n".join(each.failure for each in tasks))


def _categories(pipeline: Pipeline, boxes: LabelSet | None) -> dict[int, str]:
    """The default and the kept classes, each with the same id whichever others are kept."""
    if boxes is not None:
        return dict(enumerate(dict.fromkeys(boxes.categories.values()), 1))
    listed = {*pipeline.detector.default_classes, *pipeline.classes}
    numbered = enumerate(dict.fromkeys(pipeline.detector.classes), 1)
    return {number: name for number, name in numbered if name in listed}


def _thresholds(pipeline: Pipeline) -> Thresholds:
    asked, default = pipeline.detection.confidence, pipeline.detector.confidence
    return Thresholds(default if asked < 0 else asked, default)


def _resume(
    journal: Journal,
    tasks: Sequence[WorkItem],
    settings: SegmentSettings,
    pipeline: Pipeline,
    detects: bool,
    afresh: bool,
) -> int:
    """Give each input its key and its first frame. Returns the number of frames that are done."""
    if afresh:
        journal.keep_only([])
    run = run_fingerprint(settings, pipeline, detects)
    stored_paths = {key[:PATH_DIGITS] for key in journal.stored_keys()}
    mentions = Counter[str]()  # a recording that is named twice gets two sets of results
    for task in tasks:
        mentions[key := key_of(task.path, run)] += 1
        task.key = f"{key}-{mentions[key]}"
        if legacy_path_key(task.path) in stored_paths:
            for legacy in legacy_keys(task.path, settings, pipeline):
                journal.rename(f"{legacy}-{mentions[key]}", task.key)
    absent = [key for t in tasks if t.failure for key in (t.key, legacy_path_key(t.path))]
    journal.keep_only([task.key for task in tasks], absent)
    for task in tasks:
        task.start = journal.next_index(task.key)
    if done := sum(journal.count(each.key) for each in tasks):
        log.info("Resuming after %d frames", done)
    return done


def _run_locally(
    tasks: Sequence[WorkItem],
    pipelines: PipelinePool,
    boxes: LabelSet | None,
    names: dict[int, str],
    journal: Journal,
    write: Write,
) -> Generator[int, None, None]:
    """Yield 1 for each frame done. Decoding, each pipeline and writing run on separate threads."""
    with (
        closing(prefetch(frames_to_do(tasks))) as items,
        closing(
            run_inference(items if boxes is None else with_boxes(items, boxes), pipelines)
        ) as results,
    ):
        for item in results:
            if item.frame and item.found is not None:
                journal.add(item.task.key, stored_result(item.frame, item.found, names))
                write(item.frame, item.found)
                yield 1
            elif not item.task.failure:
                journal.finish(item.task.key)


def _run_on_cluster(
    address: str,
    tasks: Sequence[WorkItem],
    settings: SegmentSettings,
    pipeline: Pipeline,
    names: dict[int, str],
    journal: Journal,
) -> Generator[int, None, None]:
    """Yield the number of frames of each input that ends."""
    with needs_extra("cluster"):
        from vine_seg_ros.batch.cluster import on_cluster

    left = [each for each in tasks if each.recording and each.start is not None]
    for task, results in on_cluster(address, left, settings, model_fingerprint(pipeline), names):
        for result in results:
            journal.add(task.key, result)
        if not task.failure:
            journal.finish(task.key)
        journal.commit()
        yield len(results)


def _write_instances(
    out: Path,
    tasks: Sequence[WorkItem],
    names: dict[int, str],
    thresholds: Thresholds | None,
    journal: Journal,
) -> tuple[int, int]:
    """Write the journal's results as COCO. Returns the numbers of frames and of objects."""
    used: set[str] = set()
    with write_coco(out / "instances.json", names, MAKER, thresholds) as labels:
        for task in tasks:
            for image in () if task.failure else journal.images(task.key):
                name = unique_name(image.name, task.number, used) if len(tasks) > 1 else image.name
                labels.add_encoded(replace(image, name=name))
    return labels.image_count, labels.object_count
