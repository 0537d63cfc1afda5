"""Functions on a frame's labels that need no model. None changes its arguments."""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from vine_seg_ros.core.arrays import Shape
from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.datasets import rle
from vine_seg_ros.datasets.labels import LabelledObject, masked
from vine_seg_ros.datasets.project.history import FrameLabels, FrameState
from vine_seg_ros.datasets.prompts import POSITIVE, Point, Prompt
from vine_seg_ros.geometry.patches import Patch, holds, union, without

MAX_CLICKED = 1000  # clicked objects in a frame
UNDECIDED = -1  # the class of a click, until the labeller has classified it
EMPTY_PATCH: Patch = np.zeros((0, 0), bool), 0, 0


def click_at(x: float, y: float, shape: Shape, kind: int = POSITIVE) -> Point:
    """A click at the centre of the pixel that holds (x, y), which must be in the frame."""
    if not (0 <= x < shape[1] and 0 <= y < shape[0]):
        raise VineSegError(f"the click ({x:g}, {y:g}) is outside the {shape[1]}×{shape[0]} frame")
    return math.floor(x) + 0.5, math.floor(y) + 0.5, kind


def patch_of(labelled: LabelledObject) -> Patch:
    """An object's mask, cropped to its box; empty if it has none."""
    return rle.decode_patch(labelled.mask) if labelled.mask else EMPTY_PATCH


def with_prompts(
    labels: FrameLabels, prompts: Iterable[Prompt], category: int | None = None
) -> FrameLabels:
    """Add an object for each click or box that is new. It has no mask until a labeller draws it.

    An unreviewed frame is then `waiting`, so that the next `label` draws it if nothing else does.
    """
    known = {point for each in labels.kept if each.clicks for point in each.prompt}
    added = [
        LabelledObject(
            prompt[0][:2] + prompt[-1][:2],
            UNDECIDED if category is None else category,
            state="clicked",
            prompt=prompt,
            clicks=len(prompt),
        )
        for prompt in dict.fromkeys(prompts)
        if not known.issuperset(prompt)
    ]
    if not added:
        return labels
    if len(added) + sum(each.state == "clicked" for each in labels.objects) > MAX_CLICKED:
        raise VineSegError(f"a frame takes at most {MAX_CLICKED} clicked objects")
    state: FrameState = "reviewed" if labels.state == "reviewed" else "waiting"
    return replace(labels, objects=(*labels.objects, *added), state=state)


def with_clicks(labels: FrameLabels, clicks: Iterable[Point]) -> FrameLabels:
    """Like `with_prompts`, with one click for each object."""
    return with_prompts(labels, ((each,) for each in clicks))


def object_near(labels: FrameLabels, click: Point, under: bool = False) -> int:
    """The index of the object under the click, or else of the nearest one.

    With `under`, the click must be in that object's box.
    """

    def distance(index: int) -> tuple[bool, float, float]:
        (x1, y1, x2, y2), (x, y, _) = labels.objects[index].box, click
        outside = math.hypot(max(x1 - x, x - x2, 0), max(y1 - y, y - y2, 0))
        hit = not outside and holds(patch_of(labels.objects[index]), click)
        return not hit, outside, math.hypot((x1 + x2) / 2 - x, (y1 + y2) / 2 - y)

    kept = [index for index, each in enumerate(labels.objects) if each.state != "rejected"]
    if not kept or (under and min(map(distance, kept))[1] > 0):
        raise VineSegError(f"there is no object at ({click[0]:g}, {click[1]:g})")
    return min(kept, key=distance)


def object_at(labels: FrameLabels, index: int) -> LabelledObject:
    """The object at an index. Raises if there is none, or if it is rejected."""
    if not 0 <= index < len(labels.objects) or labels.objects[index].state == "rejected":
        raise VineSegError(f"the frame has no object {index}")
    return labels.objects[index]


def drawn_object_at(labels: FrameLabels, index: int) -> LabelledObject:
    """Like `object_at`, but also raises for a click that has no mask yet."""
    if (labelled := object_at(labels, index)).category == UNDECIDED:
        raise VineSegError("that click has no mask yet")
    return labelled


def with_object(labels: FrameLabels, index: int, labelled: LabelledObject) -> FrameLabels:
    """Replace the object at `index`, or append one if `index` is past the last."""
    return replace(
        labels, objects=(*labels.objects[:index], labelled, *labels.objects[index + 1 :])
    )


def rejected(labels: FrameLabels, index: int) -> FrameLabels:
    """Mark an object as rejected. It stays in the list, so that it is not proposed again."""
    return with_object(labels, index, replace(object_at(labels, index), state="rejected"))


def redrawn(labels: FrameLabels, index: int, patch: Patch, shape: Shape) -> FrameLabels:
    """Give an object a person's mask, and take the pixels that it gains from the others.

    An object that is left without pixels is rejected.
    """
    old = labels.objects[index]
    if not patch[0].any():
        return rejected(labels, index)
    new = replace(old, state="reviewed", score=1.0, **masked(patch, shape))
    gained, objects = without(patch, patch_of(old)), list(labels.objects)
    for other, each in enumerate(labels.objects):
        if (
            other != index
            and each.mask
            and each.state != "rejected"
            and rle.iou(each.mask, new.mask or {})
        ):
            left = without(patch_of(each), gained)
            objects[other] = replace(
                each, **masked(left, shape) if left[0].any() else {"state": "rejected"}
            )
    return with_object(replace(labels, objects=tuple(objects)), index, new)


def painted(
    labels: FrameLabels, index: int, brush: Patch, erase: bool, shape: Shape
) -> FrameLabels:
    """Add a stroke's pixels to an object's mask, or with `erase` remove them."""
    old = patch_of(drawn_object_at(labels, index))
    new = without(old, brush) if erase else union(old, brush)
    return labels if new[0].sum() == old[0].sum() > 0 else redrawn(labels, index, new, shape)
