"""Average precision and the matching of boxes, both by pycocotools, and the IoU of masks."""

import contextlib
import io
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

Record = dict[str, Any]  # a COCO annotation, without id and area
COCO_IOUS = tuple(np.linspace(0.5, 0.95, 10).tolist())
COCO_MOST_PREDICTIONS = 100  # of a class in an image


@dataclass(frozen=True)
class Matches:
    """What became of the records. A prediction that only matches a crowd is in none of these."""

    found: list[Record]  # true objects with a prediction
    missed: list[Record]  # true objects without
    false: list[Record]  # predictions that match neither an object nor a crowd


def average_precision(
    predicted: Sequence[Record], true: Sequence[Record], kind: str
) -> tuple[float, float]:
    """AP50 and AP50:95 of `bbox` or `segm`, with at most 100 predictions in an image."""
    by_iou = _average_precisions(predicted, true, kind, COCO_IOUS)
    return by_iou[0], float(np.mean(by_iou))


def box_ap50(predicted: Sequence[Record], true: Sequence[Record]) -> float:
    """The AP50 of boxes alone, which takes a fraction of the time."""
    return _average_precisions(predicted, true, "bbox", [0.5])[0]


def match_boxes(predicted: Sequence[Record], true: Sequence[Record], iou: float) -> Matches:
    """Match all predictions, the best first, to true objects of their image and class."""
    matches = Matches([], [], [])
    for image in filter(None, _matched(predicted, true, "bbox", [iou], len(predicted)).evalImgs):
        objects = zip(image["gtIds"], image["gtMatches"][0], image["gtIgnore"], strict=True)
        for number, match, crowd in objects:
            if not crowd:
                (matches.found if match else matches.missed).append(true[number - 1])
        boxes = zip(image["dtIds"], image["dtMatches"][0], strict=True)
        matches.false.extend(predicted[number - 1] for number, match in boxes if not match)
    return matches


def _average_precisions(
    predicted: Sequence[Record], true: Sequence[Record], kind: str, ious: Sequence[float]
) -> list[float]:
    scorer = _matched(predicted, true, kind, ious, COCO_MOST_PREDICTIONS)
    with contextlib.redirect_stdout(io.StringIO()):
        scorer.accumulate()
    # A class with no true object has a precision of -1.
    return [float(each[each >= 0].mean()) for each in scorer.eval["precision"]]


def _matched(
    predicted: Sequence[Record], true: Sequence[Record], kind: str, ious: Sequence[float], most: int
) -> Any:
    """A `COCOeval` that has done its matching. A record's id is its position, counted from 1."""
    everything = (*predicted, *true)
    listed = {
        "images": [
            {"id": each, "height": 0, "width": 0}
            for each in {record["image_id"] for record in everything}
        ],
        "categories": [{"id": each} for each in {record["category_id"] for record in everything}],
    }

    def indexed(records: Sequence[Record]) -> Any:
        index = COCO()
        annotations = [
            {**record, "id": number, "area": 1} for number, record in enumerate(records, 1)
        ]
        index.dataset = {**listed, "annotations": annotations}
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


def mean_mask_iou(predicted: Sequence[Record], true: Sequence[Record]) -> float:
    """The mean over true objects of the IoU with their own prediction; a missed object counts 0."""
    groups: dict[Any, tuple[list[Any], list[Any]]] = defaultdict(lambda: ([], []))
    for side, records in enumerate((predicted, true)):
        for record in records:
            if not record["iscrowd"]:
                groups[record["image_id"], record["category_id"]][side].append(
                    record["segmentation"]
                )
    total, count = 0.0, 0
    for found, wanted in groups.values():
        count += len(wanted)
        if found and wanted:
            ious = np.array(coco_mask.iou(found, wanted, [0] * len(wanted)))
            while (best := ious.max()) > 0:
                row, column = np.unravel_index(ious.argmax(), ious.shape)
                total += float(best)
                ious[row], ious[:, column] = 0, 0
    return total / max(count, 1)
