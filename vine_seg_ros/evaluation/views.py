"""Labelled frames to score a model on: as they are, or shifted, scaled and flipped."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import cv2
import numpy as np

from vine_seg_ros.core.arrays import Image
from vine_seg_ros.datasets import rle
from vine_seg_ros.datasets.image_files import load_frame
from vine_seg_ros.datasets.labels import LabelledImage, LabelledObject, masked
from vine_seg_ros.geometry.boxes import areas, clip_boxes
from vine_seg_ros.geometry.crops import GREY

LabelledView = tuple[Image, tuple[LabelledObject, ...]]  # pixels, and the true objects in them


def original_views(images: Iterable[LabelledImage]) -> Iterator[LabelledView]:
    """Each frame with its objects."""
    return ((load_frame(each).image, each.objects) for each in images)


def shifted_views(images: Iterable[LabelledImage], times: int) -> Iterator[LabelledView]:
    """`times` views of each frame: shifted by up to a fifth, scaled by 0.75 to 1.33, and flipped.

    Every other view is flipped, and no object is cut off. A fixed camera always sees its vines in
    the same place, and a model must gain nothing from having learnt that place.
    """
    rng = np.random.default_rng(0)
    for labelled in images:
        image, size = load_frame(labelled).image, np.array(labelled.shape[::-1])
        for repeat in range(times):
            for _ in range(20):  # until no object is cut off; failing that, use the frame as it is
                linear = np.exp(rng.uniform(-0.29, 0.29)) * np.array([(-1) ** repeat, 1])
                shift = size / 2 - linear * size / 2 + rng.uniform(-0.2, 0.2, 2) * size
                boxes = np.sort(labelled.boxes.reshape(-1, 2, 2) * linear + shift, 1).reshape(-1, 4)
                if (areas(clip_boxes(boxes, labelled.shape)) >= 0.9 * areas(boxes)).all():
                    break
            else:
                linear, shift, boxes = np.ones(2), np.zeros(2), labelled.boxes
            matrix = np.column_stack([np.diag(linear), shift + (linear - 1) / 2])
            objects = []
            for each, box in zip(
                labelled.objects, clip_boxes(boxes, labelled.shape).tolist(), strict=True
            ):
                mask = each.mask
                if mask:
                    pixels = cv2.warpAffine(rle.decode(mask).view(np.uint8), matrix, size.tolist())
                    mask = masked((pixels > 0, 0, 0), labelled.shape)["mask"]
                objects.append(replace(each, box=tuple(box), mask=mask))
            yield cv2.warpAffine(image, matrix, size.tolist(), borderValue=GREY), tuple(objects)
