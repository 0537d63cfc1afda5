"""`vine-seg teach`: fine-tunes a project's labeller, and resumes from its checkpoint."""

import fcntl
import hashlib
import logging
from collections import namedtuple
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.core.progress import Progress, silent
from vine_seg_ros.datasets.labels import LabelSet
from vine_seg_ros.datasets.project.project import Project
from vine_seg_ros.datasets.project.splits import labels_of
from vine_seg_ros.labelling.dropclick.metadata import LabellerMetadata
from vine_seg_ros.labelling.dropclick.settings import SIZES, TeachSettings, WeightSettings
from vine_seg_ros.labelling.loading import sam_folder, weights_name

log = logging.getLogger(__name__)


def labels_to_teach(project: Project) -> LabelSet:
    """The reviewed frames. Raises if they hold no mask to learn from."""
    if not project.counts()["reviewed"]:
        raise VineSegError(
            f"{project.folder} has no reviewed frame to teach from; label about five with "
            "`vine-seg serve`, or `vine-seg import` some"
        )
    labels = labels_of(project)
    if not any(each.mask and not each.crowd for image in labels.images for each in image.objects):
        raise VineSegError("the reviewed frames have no masks to teach from, only boxes or nothing")
    return labels


def teach(
    project: Project, weights: WeightSettings, settings: TeachSettings, progress: Progress = silent
) -> LabellerMetadata:
    """Fine-tune on the reviewed frames, unless the labeller was taught on just these already.

    The old labeller stays in use until the new one is complete.
    """
    labels, folder = labels_to_teach(project), sam_folder(project, weights)
    from vine_seg_ros.labelling.dropclick.teaching.teach import fine_tune, metadata_for

    name = weights_name(project, weights)
    metadata = metadata_for(labels, name if name in SIZES else str(folder.resolve()), settings)
    earlier_id = _earlier_run_id(metadata.weights, settings, labels)
    old = LabellerMetadata.read(project.labeller)
    if old.run in (metadata.run, earlier_id) and old.classes == metadata.classes:
        return old
    with _teaching_lock(project):
        if _checkpoint(project, earlier_id).exists():
            metadata = replace(metadata, run=earlier_id)
        checkpoint = _checkpoint(project, metadata.run)
        for stale in set(project.folder.glob("teaching-*.pt")) - {checkpoint}:
            log.warning(
                "Teaching starts again, because the reviewed frames or the settings have changed "
                "since it was interrupted; %s is deleted",
                stale.name,
            )
            stale.unlink()
        model = fine_tune(
            folder,
            metadata,
            labels,
            settings,
            checkpoint,
            lambda step, loss: progress(step, settings.steps, f"loss {loss:.1f}"),
        )
        model.save(project.labeller)
        checkpoint.unlink()
    return model.metadata


def _checkpoint(project: Project, run: str) -> Path:
    return project.folder / f"teaching-{run}.pt"


def _earlier_run_id(weights: str, settings: TeachSettings, labels: LabelSet) -> str:
    """The id under which the first release stored this run's checkpoint and labeller.

    It hashed the repr of its classes. The names here are those, and must not follow a rename.
    """
    old_settings = namedtuple("TeachSettings", "steps resolution seed")  # type: ignore[name-match]
    old_object = namedtuple("LabelledObject", "box category score mask crowd")  # type: ignore[name-match]
    frames = [
        (
            image.name,
            tuple(old_object(o.box, o.category, o.score, o.mask, o.crowd) for o in image.objects),
            image.partial,
        )
        for image in labels.images
    ]
    values = weights, old_settings(settings.steps, settings.resolution, settings.seed), frames
    return hashlib.sha256(repr(values).encode()).hexdigest()[:8]


@contextmanager
def _teaching_lock(project: Project) -> Iterator[None]:
    with (project.folder / ".teaching.lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise VineSegError(f"{project.folder} is being taught already") from None
        yield
