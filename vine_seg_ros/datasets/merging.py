"""Joins imported labels with those that a frame has."""

from collections import Counter
from dataclasses import replace

import numpy as np

from vine_seg_ros.datasets import rle
from vine_seg_ros.datasets.labels import LabelledObject
from vine_seg_ros.datasets.project.history import FrameLabels
from vine_seg_ros.geometry.boxes import box_iou

SAME_OBJECT = 0.5  # IoU
DIFFERING = "objects differ from the project's, which stay; --replace takes the imported ones"
ALREADY_LABELLED = "frames with proposals were labelled here already, and stay as they are"


def merged(ours: FrameLabels, theirs: FrameLabels, remarks: Counter[str]) -> FrameLabels:
    """Add what is new, and change no reviewed object, except to give a box its mask."""
    if theirs.state != "reviewed":
        untouched = ours.state != "reviewed" and all(o.state == "proposed" for o in ours.objects)
        if untouched and (theirs.objects or ours.state == "waiting"):
            return theirs
        remarks[ALREADY_LABELLED] += bool(theirs.objects) and theirs != ours
        return ours

    # Reviewed labels outrank this frame's proposals, and clicks on objects that they hold.
    objects = [
        each
        for each in ours.objects
        if each.state in ("reviewed", "rejected")
        or (each.state == "clicked" and _twin(each, list(theirs.kept)) is None)
    ]
    known = list(objects)
    for each in theirs.objects:
        if (twin := _twin(each, known)) is None:
            objects.append(each)
        elif known[twin].mask is None and each.mask and known[twin].state == each.state:
            objects[twin] = each
        else:
            remarks[DIFFERING] += not _equal(known[twin], each)
    base = ours if ours.state == "reviewed" else theirs
    return replace(base, objects=tuple(objects), partial=base.partial and theirs.partial)


def _twin(labelled: LabelledObject, others: list[LabelledObject]) -> int | None:
    """The index of the same object among others. A crowd holds objects, so it is none's twin."""
    boxes = np.reshape([each.box for each in others], (-1, 4))
    overlaps = box_iou(np.array([labelled.box]), boxes)[0]
    for index in overlaps.nonzero()[0]:
        other = others[index]
        if labelled.mask and other.mask:
            overlaps[index] = rle.iou(labelled.mask, other.mask)
        if other.crowd != labelled.crowd:
            overlaps[index] = 0
        elif other.category != labelled.category:
            overlaps[index] -= 0.3  # a stake beside a trunk is no twin; a renamed trunk is
    return int(overlaps.argmax()) if overlaps.max(initial=0) > SAME_OBJECT else None


def _equal(ours: LabelledObject, theirs: LabelledObject) -> bool:
    if ours.category != theirs.category or (ours.state == "rejected") != (
        theirs.state == "rejected"
    ):
        return False
    return ours.mask == theirs.mask if theirs.mask else np.allclose(ours.box, theirs.box, atol=1)
