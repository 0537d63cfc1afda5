"""Runs a whole model on labelled frames as the node would, and counts what it gets right."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np

from vine_seg_ros.core.arrays import Array, Image
from vine_seg_ros.datasets import rle
from vine_seg_ros.datasets.image_files import load_frame
from vine_seg_ros.datasets.labels import LabelledImage, LabelledObject, masked, objects_of
from vine_seg_ros.frames.instances import Instances
from vine_seg_ros.geometry.boxes import areas, box_iou, clip_boxes
from vine_seg_ros.geometry.crops import GREY
from vine_seg_ros.perception.pipeline import Pipeline

Shot = tuple[Image, tuple[LabelledObject, ...]]
FOUND = 0.5  # box IoU


@dataclass(frozen=True, eq=False)
class Trial:
    """Each predicted box's score, whether it found an object of its class, and its mask's IoU."""

    objects: int
    scores: Array
    hits: Array
    mask_ious: Array  # NaN where there is no true mask to compare with

    def figures(self, threshold: float = 0.0) -> dict[str, float]:
        """Of the boxes that score at least this. Mask IoU is of those that found an object."""
        kept = self.scores >= threshold
        found, ious = int(self.hits[kept].sum()), self.mask_ious[kept & np.isfinite(self.mask_ious)]
        return {
            "recall": found / max(self.objects, 1),
            "precision": found / max(kept.sum(), 1),
            "F1": 2 * found / max(self.objects + kept.sum(), 1),
            "mask IoU": float(ious.mean()) if len(ious) else 0.0,
        }


def original_views(images: Iterable[LabelledImage]) -> Iterator[Shot]:
    """Each frame with its objects."""
    return ((load_frame(each).image, each.objects) for each in images)


def shifted_views(images: Iterable[LabelledImage], times: int) -> Iterator[Shot]:
    """Each frame shifted by up to a fifth, scaled by 0.75 to 1.33 and flipped, with whole objects.

    A fixed camera sees its vines in the same place every time, and that must not count.
    """
    rng = np.random.default_rng(0)
    for labelled in images:
        image, size = load_frame(labelled).image, np.array(labelled.shape[::-1])
        for turn in range(times):
            for _ in range(20):  # until no object is cut; after that, it stays where it is
                linear = np.exp(rng.uniform(-0.29, 0.29)) * np.array([(-1) ** turn, 1])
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


def run_trial(pipeline: Pipeline, shots: Iterable[Shot], names: dict[int, str]) -> Trial:
    """With one class on each side, they pair whatever their names."""
    ids = {name.casefold(): number for number, name in names.items()}
    classes = {name: ids.get(name.casefold(), -1) for name in pipeline.classes}
    if len(classes) == len(ids) == 1:
        classes = dict.fromkeys(classes, next(iter(names)))
    count, rows = 0, list[tuple[float, bool, float]]()
    for image, truth in shots:
        count += len(truth)
        rows += _matched(pipeline(image), truth, classes)
    scores, hits, ious = np.reshape(rows, (-1, 3)).T
    return Trial(count, scores, hits > 0, ious)


def _matched(
    found: Instances, truth: tuple[LabelledObject, ...], classes: dict[str, int]
) -> Iterator[tuple[float, bool, float]]:
    """The best-scored box takes an object first."""
    overlaps = box_iou(found.boxes, np.reshape([each.box for each in truth], (-1, 4)))
    for row, guess in zip(overlaps, objects_of(found, classes), strict=True):
        row *= [each.category == guess.category for each in truth]
        if row.max(initial=0) < FOUND:
            yield guess.score, False, np.nan
            continue
        mask = truth[best := int(row.argmax())].mask
        overlaps[:, best] = 0
        yield guess.score, True, rle.iou(guess.mask, mask) if guess.mask and mask else np.nan
