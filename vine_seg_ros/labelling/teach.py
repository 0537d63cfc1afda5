"""`vine-seg teach`: fine-tunes a project's labeller, and resumes from its checkpoint."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager

from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.core.progress import Progress, silent
from vine_seg_ros.datasets.labels import LabelSet
from vine_seg_ros.datasets.project.project import Project
from vine_seg_ros.datasets.project.splits import labels_of
from vine_seg_ros.labelling.dropclick.metadata import LabellerMetadata
from vine_seg_ros.labelling.dropclick.settings import (
    SIZES,
    TeachSettings,
    WeightSettings,
)
from vine_seg_ros.labelling.loading import sam_folder, weights_name


def labels_to_teach(project: Project) -> LabelSet:
    """The reviewed frames, if there is anything to learn from them."""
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
    """Teach on the reviewed frames. The old labeller serves until the new one is whole."""
    labels, folder = labels_to_teach(project), sam_folder(project, weights)
    from vine_seg_ros.labelling.dropclick.teaching import teach as teaching

    name = weights_name(project, weights)
    metadata = teaching.metadata_for(
        labels, name if name in SIZES else str(folder.resolve()), settings
    )
    if (old := LabellerMetadata.read(project.labeller)).run == metadata.run:
        return old
    checkpoint = project.folder / f"teaching-{metadata.run}.pt"
    with _alone(project):
        for stale in set(project.folder.glob("teaching-*.pt")) - {checkpoint}:
            stale.unlink()
        model = teaching.teach(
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


@contextmanager
def _alone(project: Project) -> Iterator[None]:
    with (project.folder / ".teaching.lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise VineSegError(f"{project.folder} is being taught already") from None
        yield
