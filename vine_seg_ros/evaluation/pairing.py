"""Pairs predicted images and classes with the true ones, by name."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.datasets.labels import (
    LabelledImage,
    LabelledObject,
    LabelSet,
    image_finder,
    masked,
)
from vine_seg_ros.datasets.rle import encode_patch
from vine_seg_ros.evaluation.matching import Record

log = logging.getLogger(__name__)
UNLABELLED = -1  # the category of a predicted class that the true labels lack


@dataclass(frozen=True)
class Pairing:
    """Both sides as COCO annotations: `image_id` indexes `images`, and categories are the true."""

    images: list[LabelledImage]  # the true ones that are scored
    categories: dict[int, int]  # the true category of each predicted one
    predicted: list[Record]
    true: list[Record]
    has_masks: bool  # on both sides


def pair(predicted: LabelSet, true: LabelSet) -> Pairing:
    """A true image that the predictions lack is kept, so that its objects count as missed.

    Only splits or scenes with no predicted image at all are left out.
    """
    by_name = _by_true_name(predicted, true)
    groups = {image.group for image in true.images if image.name in by_name}
    scored = [image for image in true.images if image.group in groups]
    if len(by_name) < max(len(scored), len(predicted.images)):
        log.warning(
            "%d labelled images have no predictions and count as missed; "
            "%d predicted images have no labels and are left out",
            len(scored) - len(by_name),
            len(predicted.images) - len(by_name),
        )
    categories = _true_categories(predicted, true)
    found, wanted = [], []
    for number, image in enumerate(scored):
        wanted += _records(_with_the_unknown(image, true), number, {n: n for n in true.categories})
        found += _records(by_name[image.name], number, categories) if image.name in by_name else []
    if all(record["iscrowd"] for record in wanted):
        raise VineSegError("the labelled images hold no object to score against")
    has_masks = _has_masks(true.images) and _has_masks(predicted.images)
    return Pairing(scored, categories, found, wanted, has_masks)


def _by_true_name(predicted: LabelSet, true: LabelSet) -> dict[str, LabelledImage]:
    find = image_finder(true.images)
    by_name: dict[str, LabelledImage] = {}
    for image in predicted.images:
        if (match := find(image.name)) is None:
            continue
        if match.shape != image.shape or match.name in by_name:
            raise VineSegError(
                f"{image.name} is predicted twice, or at another size than it is labelled"
            )
        by_name[match.name] = image
    if not by_name:
        raise VineSegError("no predicted image has the name of a labelled one")
    return by_name


def _true_categories(predicted: LabelSet, true: LabelSet) -> dict[int, int]:
    """Classes pair by name, or whatever their names if each side has only one."""
    numbers = {name.casefold(): number for number, name in true.categories.items()}
    if len(predicted.categories) == len(numbers) == 1:
        return dict(zip(predicted.categories, numbers.values(), strict=True))
    categories = {
        number: numbers.get(name.casefold(), UNLABELLED)
        for number, name in predicted.categories.items()
    }
    if set(categories.values()) == {UNLABELLED}:
        raise VineSegError(f"no predicted class is one of the labelled: {', '.join(numbers)}")
    return categories


def _with_the_unknown(image: LabelledImage, labels: LabelSet) -> LabelledImage:
    """All of a partly labelled image is a crowd, so an unmatched prediction is not held wrong."""
    if not image.partial:
        return image
    whole = masked((np.ones(image.shape, bool), 0, 0), image.shape)
    crowds = (LabelledObject(category=each, crowd=True, **whole) for each in labels.categories)
    return replace(image, objects=(*image.objects, *crowds))


def _has_masks(images: Sequence[LabelledImage]) -> bool:
    objects = [each for image in images for each in image.objects]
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
