"""Scores predicted labels against true ones."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np

from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.labels.formats import read_labels
from vine_seg_ros.labels.model import LabelledImage, LabelledObject, LabelSet, finder, masked
from vine_seg_ros.labels.rle import encode_patch
from vine_seg_ros.metrics.scores import Record, average_precision, mean_mask_iou

log = logging.getLogger(__name__)


def evaluate_files(predicted: Path, true: Path) -> dict[str, float]:
    """Read both sets, in any format, and score them."""
    truth = read_labels(true)
    return evaluate(read_labels(predicted, like=truth, proposed=True), truth)


def evaluate(predicted: LabelSet, true: LabelSet) -> dict[str, float]:
    """Images are paired by name. The objects of one that the predictions lack count as missed.

    Only splits or scenes with no predicted image at all are left out.
    """
    find = finder(true.images)
    pairs: dict[str, LabelledImage] = {}
    groups = set()
    for image in predicted.images:
        if (match := find(image.name)) is None:
            continue
        if match.shape != image.shape or match.name in pairs:
            raise VineSegError(
                f"{image.name} is predicted twice, or at another size than it is labelled"
            )
        pairs[match.name] = image
        groups.add(match.group)
    if not pairs:
        raise VineSegError("no predicted image has the name of a labelled one")
    scored = [image for image in true.images if image.group in groups]
    if len(pairs) < max(len(scored), len(predicted.images)):
        log.warning(
            "%d labelled images have no predictions and count as missed; "
            "%d predicted images have no labels and are left out",
            len(scored) - len(pairs),
            len(predicted.images) - len(pairs),
        )

    numbers = {name.casefold(): number for number, name in true.categories.items()}
    classes = {
        number: numbers.get(name.casefold(), -1) for number, name in predicted.categories.items()
    }
    if len(classes) == len(numbers) == 1:
        classes = dict(zip(classes, numbers.values(), strict=True))
    if set(classes.values()) == {-1}:
        raise VineSegError(f"no predicted class is one of the labelled: {', '.join(numbers)}")
    found, wanted = [], []
    for number, image in enumerate(scored):
        wanted += _records(_with_the_unknown(image, true), number, {n: n for n in true.categories})
        found += _records(pairs[image.name], number, classes) if image.name in pairs else []
    if all(record["iscrowd"] for record in wanted):
        raise VineSegError("the labelled images hold no object to score against")

    scores: dict[str, float] = {
        "images": len(scored),
        "true_objects": sum(len(image.objects) for image in scored),
        "predicted_objects": len(found),
    }
    scores["box_ap50"], scores["box_ap50_95"] = average_precision(found, wanted, "bbox")
    if _has_masks(true) and _has_masks(predicted):
        scores["mask_ap50"], scores["mask_ap50_95"] = average_precision(found, wanted, "segm")
        scores["mask_iou"] = mean_mask_iou(found, wanted)
    return scores


def _with_the_unknown(image: LabelledImage, labels: LabelSet) -> LabelledImage:
    """All of a partly labelled image is a crowd, so an unmatched prediction is not held wrong."""
    if not image.partial:
        return image
    whole = masked((np.ones(image.shape, bool), 0, 0), image.shape)
    crowds = (LabelledObject(category=each, crowd=True, **whole) for each in labels.categories)
    return replace(image, objects=(*image.objects, *crowds))


def _has_masks(labels: LabelSet) -> bool:
    objects = [each for image in labels.images for each in image.objects]
    return not objects or any(each.mask for each in objects)


def _records(image: LabelledImage, number: int, classes: dict[int, int]) -> list[Record]:
    empty = encode_patch(np.zeros((0, 0), bool), 0, 0, image.shape)
    return [
        {
            "image_id": number,
            "category_id": classes[each.category],
            "bbox": [*each.box[:2], each.box[2] - each.box[0], each.box[3] - each.box[1]],
            "segmentation": each.mask or empty,
            "score": each.score,
            "iscrowd": int(each.crowd),
        }
        for each in image.objects
    ]
