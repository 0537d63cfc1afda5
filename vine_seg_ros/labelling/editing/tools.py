"""The editing tools. Each computes new labels from an edit; the session stores them.

"Adding a tool" in docs/page.md has the steps for a new one.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from vine_seg_ros.core.arrays import Shape
from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.datasets.labels import LabelledObject
from vine_seg_ros.datasets.project.history import FrameLabels
from vine_seg_ros.datasets.project.project import Entry, Project
from vine_seg_ros.datasets.prompts import NEGATIVE, POSITIVE, Prompt, box_prompt
from vine_seg_ros.geometry.patches import stroke
from vine_seg_ros.labelling import operations
from vine_seg_ros.labelling.editing.labellers import GetLabeller


@dataclass(frozen=True)
class Edit:
    """One use of a tool on a frame. Positions and lengths are in the frame's pixels."""

    action: str  # a key of TOOLS or PROMPT_TOOLS, or undo or redo
    points: Sequence[tuple[float, float]] = ()  # a click, the corners of a box, or a stroke
    radius: float = 1.0  # of the brush
    category: int | None = None  # the class; None leaves it as it is, or to the labeller
    index: int | None = None  # of the selected object
    at: tuple[float, float] | None = None  # a point on that object, where its index is unknown
    revision: int | None = None  # of the frame as the person saw it; None means as it is now
    id: str = ""  # an edit that is sent again with the same id and revision is made only once


@dataclass(frozen=True)
class ToolContext:
    """The frame that a tool works on."""

    project: Project
    entry: Entry
    labels: FrameLabels
    get_labeller: GetLabeller  # waits while the model loads, and raises if it cannot


ToolResult = tuple[FrameLabels, int | None]  # with the index of the object to select


def _points(edit: Edit) -> Sequence[tuple[float, float]]:
    if not edit.points:
        raise VineSegError(f"{edit.action} needs a point")
    return edit.points


def _selected(labels: FrameLabels, edit: Edit) -> int:
    """The index of the object that the edit names."""
    if edit.index is not None:
        return edit.index
    if edit.at is None:
        raise VineSegError("select an object first")
    return operations.object_near(labels, (*edit.at, POSITIVE), under=True)


def _click(edit: Edit, shape: Shape) -> Prompt:
    return (operations.click_at(*_points(edit)[0], shape),)


def _box(edit: Edit, shape: Shape) -> Prompt:
    corners = np.clip(np.array(_points(edit))[[0, -1]], 0, shape[::-1])
    (x1, y1), (x2, y2) = np.sort(corners, 0).tolist()
    if min(x2 - x1, y2 - y1) < 1:
        raise VineSegError("the box is empty, or outside the frame")
    return box_prompt((x1, y1, x2, y2))


def _correct(context: ToolContext, edit: Edit, kind: int) -> ToolResult:
    """Grow or trim the selected object, or with no selection the nearest one."""
    entry, labels = context.entry, context.labels
    click = operations.click_at(*_points(edit)[0], entry.shape, kind)
    if edit.index is None and edit.at is None:
        index = operations.object_near(labels, click)
    else:
        index = _selected(labels, edit)
    operations.drawn_object_at(labels, index)  # a wrong index is refused without loading the model
    return context.get_labeller().correct(entry, labels, index, click), index


def _paint(context: ToolContext, edit: Edit, erase: bool) -> ToolResult:
    """Add or remove the pixels of a stroke. With no selection, the brush starts a new object."""
    labels, shape = context.labels, context.entry.shape
    pixels = stroke(np.array(_points(edit)), edit.radius, shape)
    if not erase and edit.index is None and edit.at is None:
        category = context.project.first_class() if edit.category is None else edit.category
        index = len(labels.objects)
        empty = LabelledObject((0, 0, 0, 0), category, maker="brush")
        labels = operations.with_object(labels, index, empty)
    else:
        index = _selected(labels, edit)
    return operations.painted(labels, index, pixels, erase, shape), index


def _reject(context: ToolContext, edit: Edit) -> ToolResult:
    index = _selected(context.labels, edit)
    return operations.rejected(context.labels, index), index


def _classify(context: ToolContext, edit: Edit) -> ToolResult:
    index = _selected(context.labels, edit)
    old = operations.object_at(context.labels, index)
    category = old.category if edit.category is None else edit.category
    # A proposal would get its old class again when it is redrawn.
    state = "reviewed" if old.state == "proposed" else old.state
    new = replace(old, category=category, state=state)
    return operations.with_object(context.labels, index, new), index


def _reject_proposals(context: ToolContext, edit: Edit) -> ToolResult:
    labels = context.labels
    for index, each in enumerate(labels.objects):
        if each.state == "proposed":
            labels = operations.rejected(labels, index)
    return labels, None


def _accept(context: ToolContext, edit: Edit) -> ToolResult:
    return context.labels.accepted(), None


def _set_partly_labelled(context: ToolContext, edit: Edit, partly_labelled: bool) -> ToolResult:
    return replace(context.labels, partial=partly_labelled), None


# Tools that point the model at a new object. The prompt is stored before the model is asked.
PROMPT_TOOLS: dict[str, Callable[[Edit, Shape], Prompt]] = {"add": _click, "box": _box}

# Tools that change the labels in one step.
TOOLS: dict[str, Callable[[ToolContext, Edit], ToolResult]] = {
    "grow": partial(_correct, kind=POSITIVE),
    "trim": partial(_correct, kind=NEGATIVE),
    "brush": partial(_paint, erase=False),
    "erase": partial(_paint, erase=True),
    "reject": _reject,
    "classify": _classify,
    "clear": _reject_proposals,
    "accept": _accept,
    "partial": partial(_set_partly_labelled, partly_labelled=True),
    "whole": partial(_set_partly_labelled, partly_labelled=False),
}
