"""A pipeline's scores on labelled photos, for the tests and the benchmarks."""

from dataclasses import replace

import numpy as np

from vine_seg_ros.datasets import rle
from vine_seg_ros.datasets.image_files import load_frame
from vine_seg_ros.datasets.labels import objects_of
from vine_seg_ros.evaluation.evaluate import evaluate_by_class
from vine_seg_ros.evaluation.pipeline_scores import segment_true_boxes
from vine_seg_ros.evaluation.settings import EvaluateSettings
from vine_seg_ros.perception.settings import DetectionSettings

MATCH_IOU = 0.3  # the labels' own boxes are too rough for more


def box_scores(pipeline, labels):
    """`evaluate`'s scores for each class, with recall and precision at the model's threshold."""
    before = pipeline.detection
    pipeline.detection = DetectionSettings(
        0.01, max_detections=200, classes=pipeline.detector.classes
    )
    ids = {name: number for number, name in labels.categories.items()}
    images = tuple(
        replace(each, objects=objects_of(pipeline.detect(load_frame(each).image), ids))
        for each in labels.images
    )
    pipeline.detection = before
    settings = EvaluateSettings(confidence=pipeline.detector.confidence, match_iou=MATCH_IOU)
    return evaluate_by_class(replace(labels, images=images), labels, settings).classes


def largest_only(labels):
    """Keep each orchard photo's largest trunk, the measured one. Some other masks are slivers."""
    images = (
        replace(image, objects=(max(image.objects, key=lambda each: rle.area(each.mask)),))
        for image in labels.images
    )
    return replace(labels, images=tuple(images))


def mask_scores(pipeline, labels):
    """Two rows: each object's true-box mask IoU, and its median width over the true mask's."""
    rows = []
    for labelled in labels.images:
        true = labelled.instances(labels.categories)
        found, ious = segment_true_boxes(pipeline, load_frame(labelled).image, true)
        for iou, ours, theirs in zip(ious, found.patches, true.patches, strict=True):
            widths = [np.median(each.sum(1)[theirs.any(1)]) for each in (ours, theirs)]
            rows.append((iou, widths[0] / widths[1]))
    return np.transpose(rows)
