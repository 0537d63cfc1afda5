"""Average precision by pycocotools, and the IoU of masks."""

import contextlib
import io
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

Record = dict[str, Any]  # a COCO annotation, without id and area


def average_precision(
    predicted: Sequence[Record], true: Sequence[Record], kind: str
) -> tuple[float, float]:
    """AP50 and AP50:95 of `bbox` or `segm`, with at most 100 predictions in an image."""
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
        scorer.params.areaRng, scorer.params.maxDets = scorer.params.areaRng[:1], [100]
        scorer.evaluate()
        scorer.accumulate()
    precision = scorer.eval[
        "precision"
    ]  # by IoU threshold first; -1 for a class with no true object
    return float(precision[0][precision[0] >= 0].mean()), float(precision[precision >= 0].mean())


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
