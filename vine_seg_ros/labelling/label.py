"""`vine-seg label`: proposes labels for a project's unreviewed frames."""

import logging
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from vine_seg_ros.core.errors import VineSegError, blaming
from vine_seg_ros.core.progress import Progress, silent
from vine_seg_ros.core.tables import Numbers, read_table
from vine_seg_ros.datasets.project.lookup import frames_by_name
from vine_seg_ros.datasets.project.project import Project
from vine_seg_ros.datasets.prompts import Point
from vine_seg_ros.labelling import operations
from vine_seg_ros.labelling.dropclick.metadata import LabellerMetadata
from vine_seg_ros.labelling.dropclick.settings import (
    LabelSettings,
    WeightSettings,
)
from vine_seg_ros.labelling.loading import load_labeller

log = logging.getLogger(__name__)
CLICK_COLUMNS = {"file_name": ("file_name", "filename", "file", "image"), "x": ("x",), "y": ("y",)}


@dataclass(frozen=True)
class LabelResult:
    """How many frames and objects a run labelled."""

    frames: int
    objects: int


def add_clicks(project: Project, path: Path) -> int:
    """Store all clicks of a CSV, or none if one is wrong. Returns how many it has."""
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
            else:
                project.edit(frame, operations.with_clicks(labels, points))
    return sum(map(len, clicks.values()))


def label(
    project: Project,
    weights: WeightSettings,
    settings: LabelSettings,
    all_clicked: bool = False,
    progress: Progress = silent,
) -> LabelResult:
    """Label each unreviewed frame that this labeller has not labelled, so a second run resumes."""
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
