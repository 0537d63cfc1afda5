"""Scores a loaded model on labelled frames: end to end, or its segmenter from the true boxes."""

from collections.abc import Iterable

from vine_seg_ros.core.arrays import Image
from vine_seg_ros.datasets.labels import objects_of
from vine_seg_ros.evaluation.matching import (
    Annotation,
    BoxMatches,
    match_boxes,
    mean_mask_iou,
)
from vine_seg_ros.evaluation.pairing import annotations_of, pair_classes
from vine_seg_ros.evaluation.settings import EvaluateSettings
from vine_seg_ros.evaluation.views import LabelledView
from vine_seg_ros.frames.instances import Instances
from vine_seg_ros.geometry import patches
from vine_seg_ros.perception.pipeline import Pipeline


def score_pipeline(
    pipeline: Pipeline, views: Iterable[LabelledView], categories: dict[int, str]
) -> tuple[BoxMatches, float]:
    """Detect and segment each view. Returns the matched boxes and the mask IoU.

    Both are as `evaluate` computes them by default. True objects that have only a box are left out
    of the mask IoU, so that a project with few masks still gets a usable figure.
    """
    ids = {name: number for number, name in enumerate(pipeline.classes)}
    true_category = pair_classes({number: name for name, number in ids.items()}, categories)
    predicted: list[Annotation] = []
    true: list[Annotation] = []
    true_with_masks: list[Annotation] = []
    for number, (image, objects) in enumerate(views):
        found = pipeline(image)
        predicted += annotations_of(objects_of(found, ids), number, found.shape, true_category)
        labelled = annotations_of(objects, number, found.shape)
        true += labelled
        true_with_masks += (a for a, each in zip(labelled, objects, strict=True) if each.mask)
    matches = match_boxes(predicted, true, EvaluateSettings().match_iou)
    return matches, mean_mask_iou(predicted, true_with_masks)


def segment_true_boxes(
    pipeline: Pipeline, image: Image, true: Instances
) -> tuple[Instances, list[float]]:
    """Segment the true boxes. Returns the masks, and the IoU of each with its true mask.

    The mean of these is the "true-box mask IoU", which scores the segmenter without the detector.
    """
    found = pipeline.segment(image, true.boxes)
    ious = [
        patches.iou((ours, 0, 0), (theirs, 0, 0))  # both cover the same box
        for ours, theirs in zip(found.patches, true.patches, strict=True)
        if ours is not None and theirs is not None
    ]
    return found, ious
