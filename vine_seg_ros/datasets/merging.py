"""Joins imported labels with those that a frame has."""

from collections import Counter
from dataclasses import replace

import numpy as np

from vine_seg_ros.datasets import rle
from vine_seg_ros.datasets.labels import LabelledObject
from vine_seg_ros.datasets.project.history import FrameLabels
from vine_seg_ros.geometry.boxes import box_iou

SAME_OBJECT = 0.5  # the IoU above which two labels are of one object
DIFFERING = "objects differ from the project's, which stay; --replace takes the imported ones"
ALREADY_LABELLED = "frames with proposals were labelled here already, and stay as they are"


def merged(ours: FrameLabels, theirs: FrameLabels, remarks: Counter[str]) -> FrameLabels:
    """Merge imported labels, `theirs`, into a frame's, `ours`. `remarks` counts what is not taken.

    New objects are added. A reviewed object never changes, except that a box can gain a mask.
    """
    if theirs.state != "reviewed":
        untouched = ours.state != "reviewed" and all(o.state == "proposed" for o in ours.objects)
        if untouched and (theirs.objects or ours.state == "waiting"):
            return theirs
        remarks[ALREADY_LABELLED] += bool(theirs.objects) and theirs != ours
        return ours

    # Imported reviewed labels replace the frame's proposals, and its clicks on the same objects.
    objects = [
        each
        for each in ours.objects
        if each.state in ("reviewed", "rejected")
        or (each.state == "clicked" and _same_object(each, list(theirs.kept)) is None)
    ]
    known = list(objects)
    for each in theirs.objects:
        if (match := _same_object(each, known)) is None:
            objects.append(each)
        elif known[match].mask is None and each.mask and known[match].state == each.state:
            objects[match] = each
        else:
            remarks[DIFFERING] += not _equal(known[match], each)
    base = ours if ours.state == "reviewed" else theirs
    return replace(base, objects=tuple(objects), partial=base.partial and theirs.partial)


def _same_object(labelled: LabelledObject, others: list[LabelledObject]) -> int | None:
    """The index of the same object among `others`, or None. A crowd matches only a crowd."""
    boxes = np.reshape([each.box for each in others], (-1, 4))
    overlaps = box_iou(np.array([labelled.box]), boxes)[0]
    for index in overlaps.nonzero()[0]:
        other = others[index]
        if labelled.mask and other.mask:
            overlaps[index] = rle.iou(labelled.mask, other.mask)
        if other.crowd != labelled.crowd:
            overlaps[index] = 0
        elif other.category != labelled.category:
            # A closer fit is needed: a reclassified trunk should match, but no stake beside it.
            overlaps[index] -= 0.3
    return int(overlaps.argmax()) if overlaps.max(initial=0) > SAME_OBJECT else None


def _equal(ours: LabelledObject, theirs: LabelledObject) -> bool:
    if ours.category != theirs.category or (ours.state == "rejected") != (
        theirs.state == "rejected"
    ):
        return False
    return ours.mask == theirs.mask if theirs.mask else np.allclose(ours.box, theirs.box, atol=1)
