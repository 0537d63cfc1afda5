"""Pairs predicted images and classes with the true ones, by name."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vine_seg_ros.core.arrays import Shape
from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.datasets.labels import (
    LabelledImage,
    LabelledObject,
    LabelSet,
    image_finder,
    masked,
)
from vine_seg_ros.datasets.rle import encode_patch
from vine_seg_ros.evaluation.matching import Annotation

log = logging.getLogger(__name__)
UNLABELLED = -1  # the category of a predicted class that the true labels lack


@dataclass(frozen=True)
class Pairing:
    """Predictions and true labels as COCO annotations, ready to be matched.

    An annotation's `image_id` is an index into `images`, and its `category_id` is a true category.
    """

    images: list[LabelledImage]  # the true images that are scored
    categories: dict[int, int]  # the true category for each predicted category
    predicted: list[Annotation]
    true: list[Annotation]
    has_masks: bool  # whether both sides have masks


def pair(predicted: LabelSet, true: LabelSet) -> Pairing:
    """Pair the images and classes of two label sets by name.

    A true image that the predictions lack is kept, so that its objects count as missed. Only a
    split or scene without any predicted image is left out.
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
    categories = pair_classes(predicted.categories, true.categories)
    if set(categories.values()) == {UNLABELLED}:
        labelled = dict.fromkeys(name.casefold() for name in true.categories.values())
        raise VineSegError(f"no predicted class is one of the labelled: {', '.join(labelled)}")
    predictions, truths = [], []
    for number, image in enumerate(scored):
        truths += annotations_of(_with_ignore_regions(image, true), number, image.shape)
        if image.name in by_name:
            objects = by_name[image.name].objects
            predictions += annotations_of(objects, number, image.shape, categories)
    if all(each["iscrowd"] for each in truths):
        raise VineSegError("the labelled images hold no object to score against")
    has_masks = _has_masks(true.images) and _has_masks(predicted.images)
    return Pairing(scored, categories, predictions, truths, has_masks)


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


def pair_classes(predicted: dict[int, str], true: dict[int, str]) -> dict[int, int]:
    """The true category of each predicted one, or `UNLABELLED`.

    Classes pair by name, in any letter case. If each side has only one, the names do not matter.
    """
    numbers = {name.casefold(): number for number, name in true.items()}
    if len(predicted) == len(numbers) == 1:
        return dict(zip(predicted, numbers.values(), strict=True))
    return {number: numbers.get(name.casefold(), UNLABELLED) for number, name in predicted.items()}


def _with_ignore_regions(image: LabelledImage, labels: LabelSet) -> Sequence[LabelledObject]:
    """The image's objects and, if it is partly labelled, a crowd of each class over all of it.

    A prediction without a label then matches the crowd, and does not count as false.
    """
    if not image.partial:
        return image.objects
    whole = masked((np.ones(image.shape, bool), 0, 0), image.shape)
    crowds = (LabelledObject(category=each, crowd=True, **whole) for each in labels.categories)
    return (*image.objects, *crowds)


def _has_masks(images: Sequence[LabelledImage]) -> bool:
    objects = [each for image in images for each in image.objects]
    return not objects or any(each.mask for each in objects)


def annotations_of(
    objects: Sequence[LabelledObject],
    image_id: int,
    shape: Shape,
    categories: dict[int, int] | None = None,
) -> list[Annotation]:
    """One image's objects in the form that `matching` takes. `categories` renumbers the classes."""
    empty = encode_patch(np.zeros((0, 0), bool), 0, 0, shape)
    return [
        {
            "image_id": image_id,
            "category_id": categories[each.category] if categories else each.category,
            "bbox": [*each.box[:2], each.box[2] - each.box[0], each.box[3] - each.box[1]],
            "segmentation": each.mask or empty,
            "score": each.score,
            "iscrowd": int(each.crowd),
        }
        for each in objects
    ]
