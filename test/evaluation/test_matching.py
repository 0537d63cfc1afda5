"""Every report's figures come from the same matching."""

from dataclasses import replace

import numpy as np
import pytest
from support.projects import SHAPE, block, thing

from benchmarks.metrics.clicks import outcome
from vine_seg_ros.datasets.labels import LabelledImage, LabelledObject, LabelSet, objects_of
from vine_seg_ros.evaluation.evaluate import evaluate, evaluate_by_class
from vine_seg_ros.evaluation.matching import UNMATCHED, match_masks
from vine_seg_ros.evaluation.pipeline_scores import score_pipeline
from vine_seg_ros.evaluation.settings import EvaluateSettings

TRUNKS = {1: "trunk"}


def columns(*spans):
    return tuple(thing(block(left, 0, right, 10)) for left, right in spans)


def masks(objects):
    return [each.mask for each in objects]


def one_image(objects, shape=SHAPE):
    return LabelSet((LabelledImage("a.png", shape, objects),), TRUNKS)


def test_the_best_pair_of_masks_matches_first_and_none_is_used_twice():
    predicted, true = columns((20, 22), (0, 10)), columns((0, 3), (3, 10), (20, 24), (30, 34))
    indices, ious = match_masks(masks(predicted), masks(true))
    assert indices.tolist() == [UNMATCHED, 1, 0, UNMATCHED]
    assert ious == pytest.approx([0, 0.7, 0.5, 0])


def test_the_click_benchmark_has_evaluates_mask_iou():
    """Here the assignment with the greatest sum of IoUs would be another one."""
    predicted, true = columns((4, 20), (20, 27)), columns((0, 10), (10, 27))
    expected = evaluate(one_image(predicted), one_image(true))["mask_iou"]
    assert expected == pytest.approx(10 / 23 / 2)
    assert outcome(masks(true), [], [], masks(predicted)).ious.mean() == pytest.approx(expected)


def test_a_pipeline_scores_as_evaluate_scores_its_results(pipeline, view):
    found, shape = objects_of(pipeline(view.image), {"trunk": 1}), view.image.shape[:2]
    true = objects_of(view.trunks, {"trunk": 1})[1:]
    boxes, mask_iou = score_pipeline(pipeline, [(view.image, true)], TRUNKS)
    for confidence in (0.0, float(np.median([each.score for each in found]))):
        settings = EvaluateSettings(confidence)
        report = evaluate_by_class(one_image(found, shape), one_image(true, shape), settings)
        total, rates = report.classes["trunk"].total, boxes.rates(confidence)
        assert (rates["recall"], rates["precision"]) == (total.recall, total.precision)
    assert mask_iou == report.overall["mask_iou"] > 0

    with_a_box = (*true, LabelledObject((0, 0, 5, 5), 1))
    assert score_pipeline(pipeline, [(view.image, with_a_box)], TRUNKS)[1] == mask_iou


def test_a_pipeline_scores_zero_on_other_classes_and_on_no_frames(pipeline, view):
    weeds = tuple(replace(each, category=2) for each in objects_of(view.trunks, {"trunk": 1}))
    for views in ([(view.image, weeds)], [(view.image, ())], []):
        boxes, mask_iou = score_pipeline(pipeline, views, {1: "carrot", 2: "weed"})
        assert (*boxes.rates().values(), mask_iou) == (0, 0, 0, 0)
