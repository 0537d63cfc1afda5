"""The page's edits: what a request may say, and the labels that it gives."""

from dataclasses import replace
from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, Field

from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.core.images import MAX_SIDE
from vine_seg_ros.datasets.labels import LabelledObject
from vine_seg_ros.datasets.project.history import FrameLabels
from vine_seg_ros.datasets.project.project import Entry, StaleEditError
from vine_seg_ros.datasets.prompts import NEGATIVE, POSITIVE
from vine_seg_ros.geometry.patches import stroke
from vine_seg_ros.labelling import operations
from vine_seg_ros.labelling.session import EditingSession

Coordinate = Annotated[float, Field(ge=-MAX_SIDE, le=2 * MAX_SIDE)]
Place = tuple[Coordinate, Coordinate]
Saved = tuple[Entry, FrameLabels, int | None]  # with the index of the object that was worked on
NOTE = "last edit of frame {}"


class Edit(BaseModel):
    """One edit of the frame `key`, as the page saw it at `revision`."""

    id: str = Field(max_length=64)  # the same when the page sends it again
    key: str
    revision: int
    action: Literal[
        "add", "box", "grow", "trim", "reject", "brush", "erase", "classify",
        "accept", "clear", "partial", "whole", "undo", "redo",
    ]  # fmt: skip
    points: list[Place] = Field([], max_length=20_000)
    radius: float = Field(1.0, gt=0, le=1000)
    category: int | None = None
    index: int | None = None  # of the object
    at: Place | None = None  # a point on it, if earlier edits may have changed its index


def apply(clicking: EditingSession, frame: int, edit: Edit) -> Saved:
    """Save an edit, once only: its answer may have been lost on the way."""
    project = clicking.project
    entry, labels = project.read(frame)
    if edit.key != entry.path.stem:
        raise StaleEditError("this edit is for a frame of another project")
    if edit.revision != entry.revision:
        last = project.note(NOTE.format(frame)) or {}
        if (last.get("id"), last.get("revision")) == (edit.id, entry.revision):
            return entry, labels, last["index"]
        raise StaleEditError(f"{entry.name} was changed elsewhere")
    if edit.category not in (None, *project.classes()):
        raise VineSegError(f"the project has no class {edit.category}")

    steps = {"undo": -1, "redo": 1}
    after, index = (
        (labels, None) if edit.action in steps else _edited(clicking, entry, labels, edit)
    )
    with project.database.writing():
        if edit.action in steps:
            entry, labels = project.step(frame, steps[edit.action], edit.revision)
        else:
            entry, labels = project.edit(frame, after, edit.revision)
        project.keep_note(
            NOTE.format(frame), {"id": edit.id, "revision": entry.revision, "index": index}
        )
    return entry, labels, index


def _edited(
    clicking: EditingSession, entry: Entry, labels: FrameLabels, edit: Edit
) -> tuple[FrameLabels, int | None]:
    if edit.action == "accept":
        return labels.accepted(), None
    if edit.action in ("partial", "whole"):
        return replace(labels, partial=edit.action == "partial"), None
    if edit.action == "clear":
        for index, each in enumerate(labels.objects):
            labels = operations.rejected(labels, index) if each.state == "proposed" else labels
        return labels, None
    if edit.action not in ("reject", "classify") and not edit.points:
        raise VineSegError(f"{edit.action} needs a point")

    if edit.action in ("add", "box"):
        return _with_new_object(clicking, entry, labels, edit)
    if edit.action == "brush" and edit.index is None and edit.at is None:
        category = clicking.project.first_class() if edit.category is None else edit.category
        index = len(labels.objects)
        labels = operations.with_object(
            labels, index, LabelledObject((0, 0, 0, 0), category, maker="brush")
        )
    elif edit.index is not None:
        index = edit.index
    elif edit.at is not None:
        index = operations.object_near(labels, (*edit.at, POSITIVE), under=True)
    else:
        raise VineSegError("select an object first")
    return _with_object_edited(clicking, entry, labels, index, edit), index


def _with_new_object(
    clicking: EditingSession, entry: Entry, labels: FrameLabels, edit: Edit
) -> tuple[FrameLabels, int | None]:
    category = operations.UNDECIDED if edit.category is None else edit.category
    if edit.action == "box":
        labels = operations.boxed(labels, np.array(edit.points)[[0, -1]], entry.shape, category)
        point = labels.objects[-1].prompt[0]
    else:
        point = operations.click_at(*edit.points[0], entry.shape)
        labels = operations.with_clicks(labels, [point], category)
    labels = clicking.labeller.label(entry, labels)
    kept = ((index, each) for index, each in enumerate(labels.objects) if each.state != "rejected")
    return labels, next((index for index, each in kept if point in each.prompt), None)


def _with_object_edited(
    clicking: EditingSession, entry: Entry, labels: FrameLabels, index: int, edit: Edit
) -> FrameLabels:
    old = operations.object_at(labels, index)
    if edit.action == "reject":
        return operations.rejected(labels, index)
    if edit.action == "classify":
        category = old.category if edit.category is None else edit.category
        # A proposal would get its old class again when it is redrawn.
        state = "reviewed" if old.state == "proposed" else old.state
        return operations.with_object(labels, index, replace(old, category=category, state=state))
    if edit.action in ("grow", "trim"):
        kind = POSITIVE if edit.action == "grow" else NEGATIVE
        click = operations.click_at(*edit.points[0], entry.shape, kind)
        return clicking.labeller.correct(entry, labels, index, click)
    brush = stroke(np.array(edit.points), edit.radius, entry.shape)
    return operations.painted(labels, index, brush, edit.action == "erase", entry.shape)
