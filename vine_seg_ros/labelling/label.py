"""`vine-seg teach` and `label`. torch is imported only once there is work for it."""

import fcntl
import logging
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from vine_seg_ros.core.errors import VineSegError, blaming, needs_extra
from vine_seg_ros.core.progress import Progress, silent
from vine_seg_ros.core.tables import Numbers, read_table
from vine_seg_ros.datasets.labels import LabelSet
from vine_seg_ros.datasets.project.lookup import frames_by_name
from vine_seg_ros.datasets.project.project import Project
from vine_seg_ros.datasets.project.splits import labels_of
from vine_seg_ros.datasets.prompts import Point
from vine_seg_ros.labelling import operations
from vine_seg_ros.labelling.dropclick.metadata import LabellerMetadata
from vine_seg_ros.labelling.dropclick.settings import (
    SIZES,
    LabelSettings,
    TeachSettings,
    WeightSettings,
)
from vine_seg_ros.labelling.dropclick.weights import local_weights

if TYPE_CHECKING:
    from vine_seg_ros.labelling.dropclick.labeller import Labeller

log = logging.getLogger(__name__)
CLICK_COLUMNS = {"file_name": ("file_name", "filename", "file", "image"), "x": ("x",), "y": ("y",)}


@dataclass(frozen=True)
class LabelResult:
    """How much a run labelled."""

    frames: int
    objects: int


def weights_name(project: Project, settings: WeightSettings) -> str:
    """The size or the folder that these settings mean for this project."""
    return settings.weights or LabellerMetadata.read(project.labeller).weights


def check_ready(project: Project, settings: WeightSettings) -> Path:
    """The weights' folder. Without importing torch, this raises the remedy for what is missing."""
    with needs_extra("label"):
        for name in ("torch", "transformers", "scipy"):
            if find_spec(name) is None:
                raise ModuleNotFoundError(name=name)
    return local_weights(weights_name(project, settings))


def load_labeller(project: Project, weights: WeightSettings, settings: LabelSettings) -> "Labeller":
    """The project's taught labeller, or an untaught one."""
    folder = check_ready(project, weights)
    from vine_seg_ros.labelling.dropclick.labeller import Labeller

    return Labeller(project, folder, LabellerMetadata.read(project.labeller), settings.threshold)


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
    labels, folder = labels_to_teach(project), check_ready(project, weights)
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


def add_clicks(project: Project, path: Path) -> int:
    """Store a CSV's clicks: all of them or, if one is wrong, none. Returns how many it has."""
    find, numbers = frames_by_name(project), Numbers()
    clicks: dict[int, list[Point]] = defaultdict(list)
    for line, row in read_table(path, CLICK_COLUMNS):
        with blaming(f"{path}, line {line}"):
            if (entry := find(row["file_name"], None)) is None:
                raise ValueError(f"the project has no frame called {row['file_name']!r}")
            x, y = numbers.read(row["x"], line), numbers.read(row["y"], line)
            clicks[entry.id].append(operations.click_at(x, y, entry.shape))
    numbers.check(path)
    with project.database.writing():
        for frame, points in clicks.items():
            entry, labels = project.read(frame)
            if labels.state == "reviewed":
                log.warning(
                    "%s is reviewed, so its %d clicks are left out", entry.name, len(points)
                )
            elif (pending := operations.with_clicks(labels, points)) != labels:
                project.edit(frame, replace(pending, state="waiting"))
    return sum(map(len, clicks.values()))


def label(
    project: Project,
    weights: WeightSettings,
    settings: LabelSettings,
    all_clicked: bool = False,
    progress: Progress = silent,
) -> LabelResult:
    """Label what is not reviewed, unless this very labeller has done so: thus it resumes."""
    maker = LabellerMetadata.read(project.labeller).maker(settings.threshold, all_clicked)
    wanted = [each.id for each in project.entries("waiting")]
    wanted += [each.id for each in project.entries("proposed") if each.maker != maker]
    if not wanted:
        return LabelResult(0, 0)
    progress(0, len(wanted), "loading the model")
    labeller, frames, objects = load_labeller(project, weights, settings), 0, 0
    for done, frame in enumerate(wanted, 1):
        entry, before = project.read(frame)
        if before.state != "reviewed":
            try:
                after = labeller.label(entry, before, all_clicked)
            except VineSegError as error:
                log.warning("Skipped %s: %s", entry.name, error)
                continue
            if project.propose(entry, after):
                frames, objects = frames + 1, objects + len(after.kept)
        progress(done, len(wanted), f"{objects} objects")
    return LabelResult(frames, objects)
