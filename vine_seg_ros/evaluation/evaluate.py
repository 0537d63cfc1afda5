"""Scores predicted labels against true ones."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from vine_seg_ros.datasets.formats.reading import read_labels
from vine_seg_ros.datasets.labels import LabelSet
from vine_seg_ros.evaluation.class_scores import ClassScores, score_class
from vine_seg_ros.evaluation.matching import average_precision, mean_mask_iou
from vine_seg_ros.evaluation.pairing import UNLABELLED, Pairing, pair
from vine_seg_ros.evaluation.settings import EvaluateSettings

log = logging.getLogger(__name__)
DEFAULTS = EvaluateSettings()
ConfidenceSource = Literal["given", "model", "none"]


@dataclass(frozen=True)
class Report:
    """The overall scores, and those of each class in each folder."""

    overall: dict[str, float]  # as `evaluate` gives them
    confidence: float  # the lowest score that counts towards recall and precision
    confidence_source: ConfidenceSource
    match_iou: float
    classes: dict[str, ClassScores]  # by their true names
    not_predicted: dict[str, int]  # object counts of the true classes that the predictions lack
    not_labelled: tuple[str, ...]  # predicted classes that the true labels do not list


def read_both(predicted: Path, true: Path) -> tuple[LabelSet, LabelSet]:
    """Read the predictions and the true labels, each in any format."""
    truth = read_labels(true)
    return read_labels(predicted, like=truth, proposed=True), truth


def evaluate(predicted: LabelSet, true: LabelSet) -> dict[str, float]:
    """Counts, average precision and mask IoU over all classes. Images are paired by name."""
    return _overall(pair(predicted, true))


def evaluate_by_class(
    predicted: LabelSet, true: LabelSet, settings: EvaluateSettings = DEFAULTS
) -> Report:
    """Score each class in each folder, with recall and precision at one threshold."""
    pairing = pair(predicted, true)
    confidence, source = _confidence(predicted, settings)
    if predicted.thresholds and predicted.thresholds.confidence > confidence:
        log.warning(
            "The predictions were made with --confidence %g, so they lack the boxes that score "
            "between %g and that",
            predicted.thresholds.confidence,
            confidence,
        )
    classes, not_predicted = {}, {}
    for category, name in true.categories.items():
        scores = score_class(pairing, true.categories, category, confidence, settings.match_iou)
        if category in pairing.categories.values():
            classes[name] = scores
        else:
            not_predicted[name] = scores.total.objects
    not_labelled = tuple(
        name
        for each, name in predicted.categories.items()
        if pairing.categories[each] == UNLABELLED
    )
    return Report(
        _overall(pairing),
        confidence,
        source,
        settings.match_iou,
        classes,
        not_predicted,
        not_labelled,
    )


def _confidence(predicted: LabelSet, settings: EvaluateSettings) -> tuple[float, ConfidenceSource]:
    if settings.confidence >= 0:
        return settings.confidence, "given"
    if predicted.thresholds:
        return predicted.thresholds.default_confidence, "model"
    return 0.0, "none"


def _overall(pairing: Pairing) -> dict[str, float]:
    predicted, true = pairing.predicted, pairing.true
    scores: dict[str, float] = {
        "images": len(pairing.images),
        "true_objects": sum(len(image.objects) for image in pairing.images),
        "predicted_objects": len(predicted),
    }
    scores["box_ap50"], scores["box_ap50_95"] = average_precision(predicted, true, "bbox")
    if pairing.has_masks:
        scores["mask_ap50"], scores["mask_ap50_95"] = average_precision(predicted, true, "segm")
        scores["mask_iou"] = mean_mask_iou(predicted, true)
    return scores
