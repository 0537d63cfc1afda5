"""The measures of DropClick's paper, for one frame, from whole-frame masks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from pycocotools import mask as coco_mask
from scipy.optimize import linear_sum_assignment

from vine_seg_ros.core.arrays import Array

FOUND = 0.4  # the least IoU of an object that counts as found
Rles = Sequence[dict[str, object]]


@dataclass(frozen=True, eq=False)
class Outcome:
    """How one frame went."""

    ious: Array  # of each true object
    clicks: int
    false_positives: int

    @property
    def false_negatives(self) -> int:
        """Objects without a good enough mask."""
        return int((self.ious < FOUND).sum())


def mask_ious(first: Rles, second: Rles) -> Array:
    """The IoU of every pair."""
    if not first or not second:
        return np.zeros((len(first), len(second)))
    return np.asarray(coco_mask.iou(list(first), list(second), [0] * len(second)))


def outcome(truth: Rles, clicked: Sequence[int], answers: Rles, proposals: Rles) -> Outcome:
    """A clicked object gets its click's answer; the others share the proposals, one each."""
    ious = np.zeros(len(truth))
    ious[list(clicked)] = mask_ious([truth[each] for each in clicked], answers).diagonal()
    others = np.setdiff1d(np.arange(len(truth)), clicked)
    overlaps = mask_ious([truth[each] for each in others], proposals)
    rows, columns = linear_sum_assignment(overlaps, maximize=True)
    ious[others[rows]] = overlaps[rows, columns]
    return Outcome(ious, len(clicked), len(proposals) - int((ious[others] >= FOUND).sum()))


def click_order(rng: np.random.Generator, truth: Rles, proposals: Rles) -> list[int]:
    """The order in which the paper's simulated user clicks, given the first proposals.

    First the missed objects, worst first; then those that several proposals share, best first;
    then the rest at random.
    """
    ious = outcome(truth, [], [], proposals).ious
    inside = np.zeros((len(proposals), len(truth)))
    if proposals and truth:  # as crowds, the objects give the share of each proposal that they hold
        inside = np.asarray(coco_mask.iou(list(proposals), list(truth), [1] * len(truth)))
    shared = (inside > 0.5).sum(0) > 1
    rank = np.where(ious < FOUND, ious, np.where(shared, 2 - ious, 3 + rng.random(len(truth))))
    order: list[int] = np.argsort(rank, kind="stable").tolist()
    return order


def clicks_given(objects: int, missing: float) -> int:
    """The paper rounds the number of missing clicks up."""
    return objects - math.ceil(round(missing * objects, 6))
