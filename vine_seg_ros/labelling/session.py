"""A person's clicks on a project, answered by a labeller that loads when it is first needed."""

import threading
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from vine_seg_ros.core.progress import Progress
from vine_seg_ros.datasets.project.project import Project
from vine_seg_ros.datasets.prompts import Point
from vine_seg_ros.labelling import operations
from vine_seg_ros.labelling.dropclick.metadata import LabellerMetadata
from vine_seg_ros.labelling.dropclick.settings import LabelSettings, WeightSettings
from vine_seg_ros.labelling.loading import load_labeller

if TYPE_CHECKING:
    from vine_seg_ros.labelling.dropclick.labeller import Labeller


class EditingSession:
    """Follows the project to a newly taught labeller."""

    def __init__(self, project: Project, weights: WeightSettings, settings: LabelSettings) -> None:
        self.project, self._weights, self._settings = project, weights, settings
        self._labeller: Labeller | None = None
        self._lock = threading.Lock()

    @property
    def labeller(self) -> "Labeller":
        """The project's labeller of the moment."""
        with self._lock:
            taught = LabellerMetadata.read(self.project.labeller).run
            if self._labeller is None or self._labeller.metadata.run != taught:
                self._labeller = None  # two would take twice the memory
                self._labeller = load_labeller(self.project, self._weights, self._settings)
            return self._labeller

    def relabel(self, frame: int) -> None:
        """Draw the frame's stored clicks, and propose the rest."""
        entry, labels = self.project.read(frame)
        drawn = self.labeller.label(entry, labels)
        if labels.state == "reviewed":
            self.project.edit(frame, drawn, entry.revision)
        else:
            self.project.propose(entry, drawn)

    def correct(self, frame: int, click: Point) -> None:
        """Grow or trim the object nearest to the click."""
        entry, labels = self.project.read(frame)
        index = operations.object_near(labels, click)
        self.project.edit(frame, self.labeller.correct(entry, labels, index, click), entry.revision)


def store_click(project: Project, frame: int, click: Point) -> None:
    """Keep a click on a new object. This needs no model, so no click is lost for want of one."""
    with project.database.writing():
        labels = project.read(frame)[1]
        if (pending := operations.with_clicks(labels, [click])) != labels:
            project.edit(
                frame, pending if labels.state == "reviewed" else replace(pending, state="waiting")
            )


@lru_cache(1)
def _clicking(folder: Path, weights: WeightSettings, settings: LabelSettings) -> EditingSession:
    return EditingSession(Project.open(folder), weights, settings)


def answer_in_helper(
    folder: Path,
    weights: WeightSettings,
    settings: LabelSettings,
    frame: int,
    correction: Point | None,
    progress: Progress,
) -> None:
    """Relabel or correct a frame, in a helper process that keeps the model between calls."""
    clicking = _clicking(folder, weights, settings)
    if correction is None:
        clicking.relabel(frame)
    else:
        clicking.correct(frame, correction)
