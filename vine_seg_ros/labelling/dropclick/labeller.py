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
from vine_seg_ros.labelling.dropclick.corrections import corrected
from vine_seg_ros.labelling.dropclick.metadata import LabellerMetadata
from vine_seg_ros.labelling.dropclick.model import DropClickModel
from vine_seg_ros.labelling.dropclick.predictor import FramePredictor, PredictedMask
from vine_seg_ros.labelling.operations import (
    UNDECIDED,
    drawn_object_at,
    patch_of,
    redrawn,
    with_object,
)
from vine_seg_ros.perception.pipeline import Pipeline

CACHED_FRAMES = 6  # kept encoded, at about 40 MB each
MAX_CORRECTIONS = 12  # clicks in a prompt; older ones have shaped the mask already


@dataclass
class _CacheSlot:
    predictor: FramePredictor | None = None
    lock: threading.Lock = field(default_factory=threading.Lock)


class Labeller:
    """Computes a frame's new labels; the caller stores them. Each frame has its own lock."""

    def __init__(
        self, project: Project, weights: Path, metadata: LabellerMetadata, threshold: float
    ) -> None:
        self._project, self._threshold, self.metadata = project, threshold, metadata
        self._model = DropClickModel.load(
            weights, metadata, project.labeller if metadata.run else None
        )
        self._slots = lru_cache(CACHED_FRAMES)(lambda path: _CacheSlot())
        self._lock, self._detecting = threading.Lock(), threading.Lock()

    @cached_property
    def _detector(self) -> Pipeline:
        return Pipeline.load()

    @contextmanager
    def predictor(self, entry: Entry) -> Iterator[FramePredictor]:
        """The frame's predictor, from the cache if it is there, locked for this thread."""
        with self._lock:
            slot = self._slots(entry.path)
        with slot.lock:
            if slot.predictor is None:
                image = entry.image()
                with self._detecting:
                    detected = None if self.metadata.finds_objects else self._detector.detect(image)
                slot.predictor = FramePredictor(self._model, image, detected)
            yield slot.predictor

    def label(self, entry: Entry, labels: FrameLabels, all_clicked: bool = False) -> FrameLabels:
        """Return the labels with masks for their clicks, and with new proposals.

        A person's masks stay as they are. `all_clicked` asks for no proposals. A reviewed frame
        gets none either, and stays reviewed.
        """
        reviewed = labels.state == "reviewed"
        fixed = [each for each in labels.objects if each.state in ("reviewed", "rejected")]
        with self.predictor(entry) as predictor:
            clicked = _merged(
                predictor, [each for each in labels.objects if each.state == "clicked"]
            )
            prediction = predictor.predict(
                [each.prompt for each in clicked],
                None if all_clicked or reviewed else self._threshold,
                [patch_of(each) for each in fixed if each.state == "reviewed"],
                [patch_of(each) for each in fixed if each.state == "rejected"],
            )
        maker = self.metadata.maker(self._threshold, all_clicked)
        drawn = [
            self._drawn(each, predicted, entry.shape, maker)
            for each, predicted in zip(clicked, prediction.prompted, strict=True)
        ]
        names = {each.name for each in prediction.proposed}
        ids = {name: self._class_of(name) for name in names}
        for predicted in prediction.proposed:
            category = ids[predicted.name]
            proposal = LabelledObject((0, 0, 0, 0), category, predicted.score, state="proposed")
            drawn.append(self._drawn(proposal, predicted, entry.shape, maker))
        result = replace(labels, objects=(*fixed, *(each for each in drawn if each.mask)))
        if reviewed:
            return result.accepted()
        return replace(result, state="proposed", confidence=prediction.confidence, maker=maker)

    def _class_of(self, name: str) -> int:
        """A proposal's class id. Those from the detector have no name, and add no second class."""
        known = {each.casefold() for each in self._project.classes().values()}
        if name or "trunk" in known:
            return self._project.class_id(name or "trunk")
        return self._project.first_class()

    def _drawn(
        self, old: LabelledObject, predicted: PredictedMask, shape: Shape, maker: str
    ) -> LabelledObject:
        category = old.category
        if category == UNDECIDED:
            category = (
                self._project.class_id(predicted.name)
                if predicted.name
                else self._project.first_class()
            )
        return replace(
            old,
            category=category,
            maker=maker,
            prompt=predicted.prompt,
            **masked(predicted.patch, shape),
        )

    def correct(self, entry: Entry, labels: FrameLabels, index: int, click: Point) -> FrameLabels:
        """Grow or trim the object at `index` by a click. Its mask then counts as reviewed."""
        old = drawn_object_at(labels, index)
        mask = patch_of(old)
        prompt = old.prompt or _prompt_for(old)
        prompt = prompt[:2] + prompt[2:][-MAX_CORRECTIONS:]
        with self.predictor(entry) as predictor:
            mask = mask if old.mask else predictor.mask(prompt)
            new = corrected(
                mask, prompt, click, predictor.mask, predictor.encoded.cell, entry.shape
            )
        for each in labels.kept if click[2] == POSITIVE else ():
            # Growing takes pixels only from the object that was clicked on.
            if each is not old and not holds(theirs := patch_of(each), click):
                new = without(new, without(theirs, mask))
        changed = replace(old, prompt=(*prompt, click), clicks=old.clicks + 1)
        return redrawn(with_object(labels, index, changed), index, new, entry.shape)

    def prefetch(self, entry: Entry) -> None:
        """Encode the frame and decode its proposals, so that a click need not wait for that."""
        with self.predictor(entry) as predictor:
            predictor.predict([], self._threshold)


def _merged(predictor: FramePredictor, clicked: list[LabelledObject]) -> list[LabelledObject]:
    """Merge the clicks that give the same mask into one object with one prompt."""
    groups = defaultdict(list)
    for each, first in zip(
        clicked, predictor.first_duplicates([each.prompt for each in clicked]), strict=True
    ):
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
    """Make up a prompt for an imported or painted object, which has none."""
    mask, left, top = patch_of(labelled)
    if not mask.any():
        return box_prompt(labelled.box)
    x, y = click_point(mask, left, top).tolist()
    return ((x, y, POSITIVE),)
