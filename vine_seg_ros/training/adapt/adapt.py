"""`vine-seg adapt`: fine-tunes a model on a project's frames, and writes a new model folder."""

import logging
import shutil
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.core.fingerprint import fingerprint
from vine_seg_ros.core.folders import check_replaceable, replacing_folder
from vine_seg_ros.core.progress import Progress, silent
from vine_seg_ros.datasets.formats.reading import read_labels
from vine_seg_ros.datasets.labels import LabelledImage, LabelSet
from vine_seg_ros.datasets.project.project import Entry, Project
from vine_seg_ros.datasets.project.splits import LEAST_FRAMES, labels_of
from vine_seg_ros.datasets.render_stills import render_stills
from vine_seg_ros.evaluation.pipeline_scores import score_pipeline
from vine_seg_ros.evaluation.views import shifted_views
from vine_seg_ros.perception.pipeline import Pipeline
from vine_seg_ros.perception.runtimes.model_folder import ModelFolder
from vine_seg_ros.perception.settings import DetectionSettings, ModelSettings
from vine_seg_ros.training.adapt.report import write_report
from vine_seg_ros.training.settings import AdaptSettings, TrainSettings
from vine_seg_ros.training.train import train_on

log = logging.getLogger(__name__)
RENDERED = 60  # synthetic frames that are mixed in, so that posts and other sites are not forgotten
OLD_WEIGHTS_SHARE = 0.35  # the old detector's share in the final weights; it helps on other cameras
THRESHOLDS = np.arange(20, 61) / 100


def adapt(folder: Path, out: Path, settings: AdaptSettings, progress: Progress = silent) -> str:
    """Write the model folder, whole or not at all, and return the report's text."""
    check_replaceable(out)
    base = ModelFolder.open(None if settings.start_from == "shipped" else settings.start_from)
    with Project.open(folder) as project:
        reviewed, proposed, held_out = _frames(project, settings.least_confidence)
    run = fingerprint(settings, reviewed.fingerprint(), proposed.fingerprint())
    work = project.folder / f"adapting-{run}"  # the checkpoints, until the model is written
    _delete_other_checkpoints(work)

    # Sources get equal shares, so the reviewed frames get two thirds.
    own = [reviewed, reviewed, proposed if proposed.images else reviewed]
    objects = (o for part in own for each in part.images for o in each.objects if not o.crowd)
    used = sorted({reviewed.categories[each.category] for each in objects})
    known = {name.casefold() for name in base.manifest.classes}
    only_trunks = {name.casefold() for name in used} - {"post"} == {"trunk"}
    # The rendered posts keep that class in the model, also if the project labels none.
    sources = own + ([_rendered(work / "stills", posts="post" in known)] if only_trunks else [])
    masked = [each for each in own if any(o.mask for image in each.images for o in image.objects)]
    total, model = settings.detector_steps + settings.segmenter_steps * bool(masked), work / "model"
    training = TrainSettings(settings.detector_steps, start_from=str(base.path), augment="pasted")
    blend = OLD_WEIGHTS_SHARE * (only_trunks and known >= {name.casefold() for name in used})
    blended = replace(training, blend=blend, default_class=tuple(used))
    train_on(model, "detector", sources, blended, lambda n, *_: progress(n, total, "the detector"))
    if masked:
        train_on(
            model,
            "segmenter",
            masked,
            replace(training, steps=settings.segmenter_steps),
            lambda step, *_: progress(settings.detector_steps + step, total, "the segmenter"),
        )
    progress(total, total, "measuring")
    replace(ModelFolder.open(model).manifest, confidence=_threshold(model, reviewed)).write(model)

    with replacing_folder(out) as staged:
        shutil.copytree(model, staged, ignore=shutil.ignore_patterns("training"))
        shutil.copytree(
            model / "training", staged / "report", ignore=shutil.ignore_patterns("*.pt", "*.jpg")
        )
        trained_on = len(reviewed.images), len(proposed.images)
        report = write_report(staged / "report", base.path, staged, held_out, *trained_on)
    shutil.rmtree(work)
    return report


def _delete_other_checkpoints(work: Path) -> None:
    """Delete the unfinished runs beside `work`, and say why they cannot be resumed."""
    for other in set(work.parent.glob("adapting-*")) - {work}:
        # Earlier releases had shorter fingerprints.
        reason = (
            "an earlier release of vine_seg_ros made it, and this one trains differently"
            if len(other.name) < len(work.name)
            else "the settings or the project's labels have changed since it was started"
        )
        log.warning("Starting again, and deleting the unfinished run in %s: %s", other, reason)
        shutil.rmtree(other)


def _frames(project: Project, least_confidence: float) -> tuple[LabelSet, LabelSet, LabelSet]:
    """The reviewed frames to train on, the confident proposed ones, and the held-out ones."""
    count = project.counts()["reviewed"]
    if count < LEAST_FRAMES:
        raise VineSegError(
            f"adapt needs {LEAST_FRAMES} reviewed frames, to keep one for measuring, and the "
            f"project has {count}; review {LEAST_FRAMES - count} more. Twenty give a fairer report"
        )
    labels = labels_of(project, proposed=True)
    images = labels.images
    entries = {each.id: each for each in project.entries()}
    held = _measurable(each for each in images if each.reviewed and each.split != "train")
    if not any(each.objects for each in held):
        raise VineSegError(
            "no held-out frame is wholly labelled and has an object; review 1 more such frame, "
            "late in a recording"
        )
    # Proposed frames from a recording's first held-out frame on show the same vines as those do.
    held_out_from: dict[str, tuple[int, int]] = {}
    for entry in sorted((entries[int(each.id)] for each in held), key=_time_order):
        held_out_from.setdefault(entry.origin, _time_order(entry))
    confident = [
        each
        for each in images
        if not each.reviewed
        and each.split == "train"
        and (entry := entries[int(each.id)]).confidence > least_confidence
        and (entry.origin not in held_out_from or _time_order(entry) < held_out_from[entry.origin])
    ]
    reviewed = [each for each in images if each.reviewed and each.split == "train"]
    return (
        replace(labels, images=tuple(reviewed)),
        replace(labels, images=tuple(confident)),
        replace(labels, images=tuple(held)),
    )


def _time_order(entry: Entry) -> tuple[int, int]:
    return entry.stamp_ns or 0, entry.position


def _measurable(images: Iterable[LabelledImage]) -> list[LabelledImage]:
    """The fully labelled images, without their crowd regions, which are not objects to find."""
    return [
        replace(image, objects=tuple(each for each in image.objects if not each.crowd))
        for image in images
        if not image.partial
    ]


def _rendered(folder: Path, posts: bool) -> LabelSet:
    if not (folder / "instances.json").exists():
        render_stills(folder, RENDERED, (480, 640), seed=0, posts=posts)
    return read_labels(folder)


def _threshold(model: Path, reviewed: LabelSet) -> float:
    """The median of the thresholds with nearly the best F1, on shifted views of training frames."""
    pipeline = Pipeline(ModelSettings(model=str(model)), DetectionSettings(float(THRESHOLDS[0])))
    whole = _measurable(reviewed.images)
    views = shifted_views(whole[:: len(whole) // 40 + 1], 4)
    boxes, _ = score_pipeline(pipeline, views, reviewed.categories)
    scores = np.array([boxes.rates(each)["F1"] for each in THRESHOLDS.tolist()])
    return round(float(np.median(THRESHOLDS[scores >= scores.max() - 0.01])), 2)
