"""The editing session: stores a person's edits in order, and gets each click's mask."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.datasets.project.history import FrameLabels
from vine_seg_ros.datasets.project.project import Entry, Project, StaleEditError
from vine_seg_ros.datasets.prompts import Point
from vine_seg_ros.labelling import operations
from vine_seg_ros.labelling.editing.labellers import GetLabeller
from vine_seg_ros.labelling.editing.tools import PROMPT_TOOLS, TOOLS, Edit, ToolContext, ToolResult
from vine_seg_ros.labelling.errors import describe_error

MAX_QUEUED = 1000  # edits that wait for the model
HISTORY_STEPS = {"undo": -1, "redo": 1}
LAST_EDIT = "last edit of frame {}"  # the project's note by which a repeated edit is recognised


@dataclass(frozen=True)
class EditResult:
    """A frame as it is stored after an edit."""

    entry: Entry
    labels: FrameLabels
    selected: int | None = None  # the index of the object that was worked on
    model_error: str = ""  # why its clicks, which are stored, have no masks yet


class EditingSession:
    """What the page and the node edit a project through. Any thread may call it."""

    def __init__(self, project: Project, get_labeller: GetLabeller) -> None:
        self.project, self._get_labeller = project, get_labeller
        # One thread keeps the edits in order, and torch keeps its kernels for each thread.
        self._thread = ThreadPoolExecutor(1, "edits")
        self._queued: set[Future[EditResult]] = set()

    def submit(self, frame: int, edit: Edit) -> Future[EditResult]:
        """Queue an edit. A refusal is raised here or by the future, and changes nothing.

        A click or a box on a new object is on the disk when this returns, so that no failing or
        slow model can lose it. Only its mask is queued.
        """
        if len(self._queued) >= MAX_QUEUED:
            raise VineSegError(f"{MAX_QUEUED} clicks are waiting already")
        if edit.action not in PROMPT_TOOLS:
            return self._queue(partial(self.store, frame, edit))
        # Queued within the transaction, so that the model runs while the commit waits for the disk.
        with self.project.database.writing():
            stored = self.store(frame, edit)
            click = PROMPT_TOOLS[edit.action](edit, stored.entry.shape)[0]
            return self._queue(partial(self._draw, stored.entry, stored.labels, click))

    def draw(self, frame: int) -> Future[EditResult]:
        """Queue `draw_masks`, for a frame that a person has opened."""
        return self._queue(lambda: self._draw(*self.project.read(frame), None))

    def store(self, frame: int, edit: Edit) -> EditResult:
        """Run an edit's tool on this thread, ahead of the queue, and store it as one undo step."""
        project = self.project
        while True:  # again if the frame changes meanwhile, as when a further click arrives
            entry, labels = project.read(frame)
            if edit.revision not in (None, entry.revision):
                return self._repeated(entry, labels, edit)
            labels, selected = self._run_tool(entry, labels, edit)
            with suppress(StaleEditError), project.database.writing():
                if edit.action in HISTORY_STEPS:
                    entry, labels = project.step(frame, HISTORY_STEPS[edit.action], entry.revision)
                else:
                    entry, labels = project.edit(frame, labels, entry.revision)
                if edit.id:
                    note = {"id": edit.id, "revision": entry.revision, "index": selected}
                    project.keep_note(LAST_EDIT.format(frame), note)
                return EditResult(entry, labels, selected)

    def close(self) -> None:
        """Drop the queue. Stored clicks get their masks when their frame is next labelled."""
        self._thread.shutdown(wait=False, cancel_futures=True)

    def _queue(self, work: Callable[[], EditResult]) -> Future[EditResult]:
        self._queued.add(future := self._thread.submit(work))
        future.add_done_callback(self._queued.discard)
        return future

    def _run_tool(self, entry: Entry, labels: FrameLabels, edit: Edit) -> ToolResult:
        if edit.category not in (None, *self.project.classes()):
            raise VineSegError(f"the project has no class {edit.category}")
        if edit.action in HISTORY_STEPS:
            return labels, None
        if edit.action in PROMPT_TOOLS:
            prompt = PROMPT_TOOLS[edit.action](edit, entry.shape)
            return operations.with_prompts(labels, [prompt], edit.category), None
        if edit.action not in TOOLS:
            raise VineSegError(f"there is no tool called {edit.action!r}")
        context = ToolContext(self.project, entry, labels, self._get_labeller)
        return TOOLS[edit.action](context, edit)

    def _repeated(self, entry: Entry, labels: FrameLabels, edit: Edit) -> EditResult:
        """An edit of an older revision is refused, unless it was made and its answer got lost."""
        last = self.project.note(LAST_EDIT.format(entry.id)) or {}
        if (last.get("id"), last.get("revision")) != (edit.id, entry.revision):
            raise StaleEditError(f"{entry.name} was changed elsewhere")
        return EditResult(entry, labels, last["index"])

    def _draw(self, entry: Entry, labels: FrameLabels, click: Point | None) -> EditResult:
        try:
            entry, labels = draw_masks(self.project, self._get_labeller, entry, labels)
        except Exception as error:
            return EditResult(*self.project.read(entry.id), model_error=describe_error(error))
        clicked = (
            index
            for index, each in enumerate(labels.objects)
            if each.state != "rejected" and click in each.prompt
        )
        return EditResult(entry, labels, next(clicked, None))


def needs_masks(labels: FrameLabels) -> bool:
    """Whether a frame waits for proposals, or has clicks without masks."""
    return labels.state == "waiting" or labels.has_undrawn_clicks


def draw_masks(
    project: Project, get_labeller: GetLabeller, entry: Entry, labels: FrameLabels
) -> tuple[Entry, FrameLabels]:
    """If the frame needs masks, draw its stored clicks, propose the rest, and store the result.

    If it has changed by the time that the model has answered, the model is asked again.
    """
    while needs_masks(labels):
        drawn = get_labeller().label(entry, labels)
        with project.database.writing():
            current = project.read(entry.id)
            if current == (entry, labels):
                if labels.has_undrawn_clicks:
                    return _amend(project, entry, drawn)
                return project.edit(entry.id, drawn)
        entry, labels = current
    return entry, labels


def _amend(project: Project, entry: Entry, labels: FrameLabels) -> tuple[Entry, FrameLabels]:
    """Replace the frame's current version, so that a click and its mask are one edit."""
    project.step(entry.id, -1)
    amended, labels = project.edit(entry.id, labels)
    last = project.note(name := LAST_EDIT.format(entry.id))
    if last and last["revision"] == entry.revision:
        project.keep_note(name, {**last, "revision": amended.revision, "index": None})
    return amended, labels
