"""DropClick on a project's frames: turns their clicks into masks, and proposes the rest."""

import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path

from vine_seg_ros.core.arrays import Shape
from vine_seg_ros.datasets.labels import LabelledObject, masked
from vine_seg_ros.datasets.project.history import FrameLabels
from vine_seg_ros.datasets.project.project import Entry, Project
from vine_seg_ros.datasets.prompts import POSITIVE, Point, Prompt, box_prompt, click_point
from vine_seg_ros.geometry.patches import holds, without
from vine_seg_ros.labelling.dropclick.card import Card
from vine_seg_ros.labelling.dropclick.corrections import corrected
from vine_seg_ros.labelling.dropclick.model import Model
from vine_seg_ros.labelling.dropclick.open_frame import Found, OpenFrame
from vine_seg_ros.labelling.editing import (
    UNDECIDED,
    drawn_object_at,
    patch_of,
    redrawn,
    with_object,
)
from vine_seg_ros.perception.pipeline import Pipeline

OPEN_FRAMES = 6  # kept encoded, at about 40 MB each
MOST_POINTS = 12  # of a prompt; older corrections live on in the mask


@dataclass
class _Slot:
    frame: OpenFrame | None = None
    lock: threading.Lock = field(default_factory=threading.Lock)


class Labeller:
    """Gives new labels, for the caller to save. A thread waits only for its own frame."""

    def __init__(self, project: Project, weights: Path, card: Card, threshold: float) -> None:
        self._project, self._threshold, self.card = project, threshold, card
        self._model = Model.load(weights, card, project.labeller if card.run else None)
        self._slots, self._lock = lru_cache(OPEN_FRAMES)(lambda path: _Slot()), threading.Lock()
        self._detecting = threading.Lock()

    @cached_property
    def _detector(self) -> Pipeline:
        return Pipeline.load()

    @contextmanager
    def opened(self, entry: Entry) -> Iterator[OpenFrame]:
        """The frame, encoded now or a while ago, for this thread alone."""
        with self._lock:
            slot = self._slots(entry.path)
        with slot.lock:
            if slot.frame is None:
                image = entry.image()
                with self._detecting:
                    detected = None if self.card.finds_objects else self._detector.detect(image)
                slot.frame = OpenFrame(self._model, image, detected)
            yield slot.frame

    def labelled(self, entry: Entry, labels: FrameLabels, all_clicked: bool = False) -> FrameLabels:
        """With masks for the clicked objects and new proposals. A person's masks stay as they are.

        A reviewed frame gets no proposals, and stays reviewed.
        """
        reviewed = labels.state == "reviewed"
        settled = [each for each in labels.objects if each.state in ("reviewed", "rejected")]
        with self.opened(entry) as frame:
            clicked = _merged(frame, [each for each in labels.objects if each.state == "clicked"])
            answer = frame.answer(
                [each.prompt for each in clicked],
                None if all_clicked or reviewed else self._threshold,
                [patch_of(each) for each in settled if each.state == "reviewed"],
                [patch_of(each) for each in settled if each.state == "rejected"],
            )
        maker = self.card.maker(self._threshold, all_clicked)
        drawn = [
            self._drawn(each, found, entry.shape, maker)
            for each, found in zip(clicked, answer.prompted, strict=True)
        ]
        names = {each.name for each in answer.proposed}
        ids = {name: self._class_of(name) for name in names}
        for found in answer.proposed:
            category = ids[found.name]
            proposal = LabelledObject((0, 0, 0, 0), category, found.score, state="proposed")
            drawn.append(self._drawn(proposal, found, entry.shape, maker))
        result = replace(labels, objects=(*settled, *(each for each in drawn if each.mask)))
        if reviewed:
            return result.accepted()
        return replace(result, state="proposed", confidence=answer.confidence, maker=maker)

    def _class_of(self, name: str) -> int:
        """The detector's proposals have no name, and add no class to a project that has one."""
        known = {each.casefold() for each in self._project.classes().values()}
        if name or "trunk" in known:
            return self._project.class_id(name or "trunk")
        return self._project.first_class()

    def _drawn(self, old: LabelledObject, found: Found, shape: Shape, maker: str) -> LabelledObject:
        category = old.category
        if category == UNDECIDED:
            category = (
                self._project.class_id(found.name) if found.name else self._project.first_class()
            )
        return replace(
            old, category=category, maker=maker, prompt=found.prompt, **masked(found.patch, shape)
        )

    def corrected(self, entry: Entry, labels: FrameLabels, index: int, click: Point) -> FrameLabels:
        """After a click that grows or trims an object, whose mask then counts as a person's."""
        old = drawn_object_at(labels, index)
        mask = patch_of(old)
        prompt = old.prompt or _prompt_for(old)
        prompt = prompt[:2] + prompt[2:][-MOST_POINTS:]
        with self.opened(entry) as frame:
            mask = mask if old.mask else frame.mask(prompt)
            new = corrected(mask, prompt, click, frame.mask, frame.encoded.cell, entry.shape)
        for each in labels.kept if click[2] == POSITIVE else ():
            # Growing takes pixels only from the object that was clicked on.
            if each is not old and not holds(theirs := patch_of(each), click):
                new = without(new, without(theirs, mask))
        changed = replace(old, prompt=(*prompt, click), clicks=old.clicks + 1)
        return redrawn(with_object(labels, index, changed), index, new, entry.shape)

    def prepare(self, entry: Entry) -> None:
        """Do now what a click on this frame would have to wait for."""
        with self.opened(entry) as frame:
            frame.answer([], self._threshold)


def _merged(frame: OpenFrame, clicked: list[LabelledObject]) -> list[LabelledObject]:
    """Clicks on one object become one prompt."""
    groups = defaultdict(list)
    for each, first in zip(clicked, frame.twins([each.prompt for each in clicked]), strict=True):
        groups[first].append(each)
    return [
        replace(
            group[0],
            prompt=tuple(point for each in group for point in each.prompt),
            clicks=sum(each.clicks for each in group),
        )
        for group in groups.values()
    ]


def _prompt_for(labelled: LabelledObject) -> Prompt:
    """For an object that was imported or painted."""
    mask, left, top = patch_of(labelled)
    if not mask.any():
        return box_prompt(labelled.box)
    x, y = click_point(mask, left, top).tolist()
    return ((x, y, POSITIVE),)
