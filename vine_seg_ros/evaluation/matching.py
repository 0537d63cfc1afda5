"""Decides which prediction belongs to which true object. Every score's matching is done here.

Boxes are matched by pycocotools, the highest score first. Masks are matched by IoU alone, the
highest first, since a labeller's masks have no scores that could rank them.
"""

import contextlib
import io
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from vine_seg_ros.core.arrays import Array
from vine_seg_ros.datasets.rle import Rle

Annotation = dict[str, Any]  # a COCO annotation, without id and area
COCO_IOUS = tuple(np.linspace(0.5, 0.95, 10).tolist())
COCO_MOST_PREDICTIONS = 100  # of a class in an image
UNMATCHED = -1


@dataclass(frozen=True)
class BoxMatches:
    """The outcome of `match_boxes`. A prediction that matches only a crowd is in no list."""

    found: list[Annotation]  # true positives: predictions that match an object
    false: list[Annotation]  # false positives: predictions that match no object and no crowd
    missed: list[Annotation]  # false negatives: true objects without a prediction

    @property
    def objects(self) -> int:
        """The number of true objects, without crowds."""
        return len(self.found) + len(self.missed)

    def rates(self, confidence: float = 0.0) -> dict[str, float]:
        """`recall`, `precision` and `F1` of the predictions whose score reaches `confidence`.

        A higher score always matches first, so one matching serves every threshold.
        """
        found, false = (
            sum(each["score"] >= confidence for each in part) for part in (self.found, self.false)
        )
        return {
            "recall": found / max(self.objects, 1),
            "precision": found / max(found + false, 1),
            "F1": 2 * found / max(self.objects + found + false, 1),
        }


def match_boxes(
    predicted: Sequence[Annotation], true: Sequence[Annotation], iou: float
) -> BoxMatches:
    """Match predictions to true objects of their image and class, at a box IoU of `iou` or more."""
    matches = BoxMatches([], [], [])
    for image in filter(None, _coco_eval(predicted, true, "bbox", [iou], len(predicted)).evalImgs):
        objects = zip(image["gtIds"], image["gtMatches"][0], image["gtIgnore"], strict=True)
        matches.missed.extend(true[n - 1] for n, match, crowd in objects if not (match or crowd))
        boxes = zip(image["dtIds"], image["dtMatches"][0], image["dtIgnore"][0], strict=True)
        for number, match, on_crowd in boxes:
            if not on_crowd:
                (matches.found if match else matches.false).append(predicted[number - 1])
    return matches


def match_masks(predicted: Sequence[Rle], true: Sequence[Rle]) -> tuple[Array, Array]:
    """Match one image's masks one to one, the pair with the highest IoU first.

    Returns two arrays with an entry for each true mask: the index of its prediction, and their IoU.
    A true mask that no remaining prediction touches gets `UNMATCHED` and 0.
    """
    indices, matched_ious = np.full(len(true), UNMATCHED), np.zeros(len(true))
    if predicted and true:
        ious = np.array(coco_mask.iou(list(predicted), list(true), [0] * len(true)))
        while (best := ious.max()) > 0:
            row, column = np.unravel_index(ious.argmax(), ious.shape)
            indices[column], matched_ious[column] = row, best
            ious[row], ious[:, column] = 0, 0
    return indices, matched_ious


def mean_mask_iou(predicted: Sequence[Annotation], true: Sequence[Annotation]) -> float:
    """The mask IoU: each true object's IoU with its matched mask, or 0 if it has none, averaged.

    Masks match within their image and class. Crowds are left out.
    """
    groups: dict[Any, tuple[list[Rle], list[Rle]]] = defaultdict(lambda: ([], []))
    for side, annotations in enumerate((predicted, true)):
        for each in annotations:
            if not each["iscrowd"]:
                groups[each["image_id"], each["category_id"]][side].append(each["segmentation"])
    ious = [iou for masks in groups.values() for iou in match_masks(*masks)[1].tolist()]
    return math.fsum(ious) / max(len(ious), 1)


def average_precision(
    predicted: Sequence[Annotation], true: Sequence[Annotation], kind: str
) -> tuple[float, float]:
    """AP50 and AP50:95 of `bbox` or `segm`, with at most 100 predictions in an image."""
    by_iou = _average_precisions(predicted, true, kind, COCO_IOUS)
    return by_iou[0], float(np.mean(by_iou))


def box_ap50(predicted: Sequence[Annotation], true: Sequence[Annotation]) -> float:
    """The AP50 of boxes, in a fraction of the time that `average_precision` takes."""
    return _average_precisions(predicted, true, "bbox", [0.5])[0]


def _average_precisions(
    predicted: Sequence[Annotation], true: Sequence[Annotation], kind: str, ious: Sequence[float]
) -> list[float]:
    scorer = _coco_eval(predicted, true, kind, ious, COCO_MOST_PREDICTIONS)
    with contextlib.redirect_stdout(io.StringIO()):
        scorer.accumulate()
    # A class with no true object has a precision of -1.
    return [float(each[each >= 0].mean()) for each in scorer.eval["precision"]]


def _coco_eval(
    predicted: Sequence[Annotation],
    true: Sequence[Annotation],
    kind: str,
    ious: Sequence[float],
    most: int,
) -> Any:
    """A `COCOeval` that has done its matching. An annotation's id is its position, from 1."""
    everything = (*predicted, *true)
    listed = {
        "images": [
            {"id": each, "height": 0, "width": 0}
            for each in {annotation["image_id"] for annotation in everything}
        ],
        "categories": [
            {"id": each} for each in {annotation["category_id"] for annotation in everything}
        ],
    }

    def indexed(annotations: Sequence[Annotation]) -> Any:
        index = COCO()
        numbered = [
            {**annotation, "id": number, "area": 1}
            for number, annotation in enumerate(annotations, 1)
        ]
        index.dataset = {**listed, "annotations": numbered}
        index.createIndex()
        return index

    with contextlib.redirect_stdout(io.StringIO()):
        scorer: Any = COCOeval(
            indexed(true), indexed(predicted), "segm" if kind == "segm" else "bbox"
        )
        scorer.params.areaRng, scorer.params.maxDets = scorer.params.areaRng[:1], [most]
        scorer.params.iouThrs = np.array(ious)
        scorer.evaluate()
    return scorer
