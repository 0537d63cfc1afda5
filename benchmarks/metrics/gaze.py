"""The measures of the gaze paper, and Dice for each object."""

from collections.abc import Sequence

import numpy as np
from pycocotools import mask as coco_mask

from benchmarks.metrics.clicks import Rles
from vine_seg_ros.core.arrays import Array
from vine_seg_ros.datasets import rle
from vine_seg_ros.evaluation.matching import match_masks

OVERLAP = 0.75


def gaze_measures(frames: Sequence[tuple[Rles, Rles]]) -> dict[str, float]:
    """The measures over all frames, each given as a pair of its true and its found masks.

    A true object is a good detection if one found object covers 75% of it. A found object is false
    if less than 75% of it lies on true ones. The shift is between the centroids of a good
    detection and of what covers it.
    """
    jaccards, dices, shifts, good, false = [], [], [], list[float](), list[float]()
    for truth, found in frames:
        _, ious = match_masks(found, truth)
        dices += (2 * ious / (1 + ious)).tolist()
        if not (truth and found):
            jaccards.append(float(not (truth or found)))
            good, false = good + [False] * len(truth), false + [True] * len(found)
            continue
        everything = rle.union(list(truth))
        jaccards.append(rle.iou(everything, rle.union(list(found))))
        covered = _shares(truth, found)
        good += (covered.max(1) >= OVERLAP).tolist()
        false += (_shares(found, [everything])[:, 0] < OVERLAP).tolist()
        for index in np.flatnonzero(covered.max(1) >= OVERLAP).tolist():
            cover = found[int(covered[index].argmax())]
            shifts.append(np.hypot(*(_centroid(truth[index]) - _centroid(cover))))
    jaccard = np.array(jaccards)
    return {
        "Dice": float(np.mean(2 * jaccard / (1 + jaccard))),
        "Jaccard": float(jaccard.mean()),
        "good detection": float(np.mean(good or [np.nan])),
        "false detection": float(np.mean(false or [0])),
        "shift": float(np.mean(shifts or [np.nan])),
        "Dice per object": float(np.mean(dices or [np.nan])),
    }


def _shares(first: Rles, second: Rles) -> Array:
    """The share of each of the first masks that lies in each of the second, (n, m)."""
    return np.asarray(coco_mask.iou(list(first), list(second), [1] * len(second)))


def _centroid(mask: rle.Rle) -> Array:
    return np.asarray(np.argwhere(coco_mask.decode(mask)).mean(0))
