"""The measures of DropClick's paper, for one frame, from whole-frame masks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from pycocotools import mask as coco_mask

from vine_seg_ros.core.arrays import Array
from vine_seg_ros.datasets import rle
from vine_seg_ros.evaluation.matching import match_masks

FOUND = 0.4  # the least IoU of an object that counts as found
Rles = Sequence[rle.Rle]


@dataclass(frozen=True, eq=False)
class Outcome:
    """One frame's scores."""

    ious: Array  # of each true object
    clicks: int
    false_positives: int

    @property
    def false_negatives(self) -> int:
        """Objects without a good enough mask."""
        return int((self.ious < FOUND).sum())


def outcome(truth: Rles, clicked: Sequence[int], answers: Rles, proposals: Rles) -> Outcome:
    """Score one frame. `answers` are the masks made for the true objects at the indices `clicked`.

    The other true objects are matched to the proposals as `evaluate` matches masks.
    """
    ious = np.zeros(len(truth))
    for index, answer in zip(clicked, answers, strict=True):
        ious[index] = rle.iou(truth[index], answer)
    others = np.setdiff1d(np.arange(len(truth)), clicked)
    _, ious[others] = match_masks(proposals, [truth[each] for each in others])
    return Outcome(ious, len(clicked), len(proposals) - int((ious[others] >= FOUND).sum()))


def click_order(rng: np.random.Generator, truth: Rles, proposals: Rles) -> list[int]:
    """The order in which the paper's simulated user clicks, given the first proposals.

    First the missed objects, worst first; then those that several proposals share, best first;
    then the rest at random.
    """
    ious = outcome(truth, [], [], proposals).ious
    inside = np.zeros((len(proposals), len(truth)))
    if proposals and truth:  # against a crowd, `iou` is the share of the proposal inside it
        inside = np.asarray(coco_mask.iou(list(proposals), list(truth), [1] * len(truth)))
    shared = (inside > 0.5).sum(0) > 1
    rank = np.where(ious < FOUND, ious, np.where(shared, 2 - ious, 3 + rng.random(len(truth))))
    order: list[int] = np.argsort(rank, kind="stable").tolist()
    return order


def clicks_given(objects: int, missing: float) -> int:
    """How many objects get a click if the share `missing` gets none; that share rounds up."""
    return objects - math.ceil(round(missing * objects, 6))
