"""The paper's rules, and ours, apart from any network."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from support.projects import SHAPE, block

from benchmarks.metrics.clicks import click_order, clicks_given, outcome
from vine_seg_ros.datasets import rle
from vine_seg_ros.datasets.prompts import NEGATIVE, POSITIVE, click_point, jittered
from vine_seg_ros.geometry.patches import aligned, holds
from vine_seg_ros.labelling.dropclick.corrections import corrected
from vine_seg_ros.labelling.dropclick.logits import LogitPatch, argmax_masks
from vine_seg_ros.labelling.dropclick.teaching.losses import kept_clicks, match

MASKS = arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=12)).filter(np.any)
LOGITS = arrays(
    np.float32, array_shapes(min_dims=2, max_dims=2, max_side=6), elements=st.integers(-2, 3)
)
PLACES = st.integers(0, 6)


@given(MASKS)
def test_the_simulated_click_is_on_the_object(mask):
    assert holds((mask, 0, 0), click_point(mask))


def test_a_solid_object_is_clicked_at_its_centre_with_the_papers_jitter():
    point, rng = click_point(block(10, 4, 15, 25)), np.random.default_rng(0)
    assert point.tolist() == [12.5, 14.5]
    offsets = np.array(
        [jittered(rng, point, np.array([0, 0, 30, 150])) - point for _ in range(3000)]
    )
    assert np.hypot(*offsets.T).max() <= 30
    assert offsets.std() == pytest.approx(10, rel=0.06)


def test_clicks_are_dropped_with_the_papers_probabilities():
    rng = np.random.default_rng(0)
    counts = Counter(len(kept_clicks(rng, 5)) for _ in range(8000))
    shares = [counts[kept] / 8000 for kept in range(6)]
    assert shares == pytest.approx([1 / 4, 1 / 8, 1 / 8, 1 / 8, 1 / 8, 1 / 4], abs=0.02)


def test_foreground_queries_match_unclicked_objects_only_and_one_each():
    dice = np.array([[0.9, 0, 0], [0, 0.8, 0.7], [0, 0.7, 0], [0, 0, 0.1]])
    queries, objects = match(dice, np.full(4, 0.5), np.array([1, 2]))
    assert dict(zip(queries, objects, strict=True)) == {1: 2, 2: 1}


@given(st.lists(st.tuples(LOGITS, PLACES, PLACES), min_size=1, max_size=5))
def test_the_masks_are_the_argmax_over_the_whole_frame(patches):
    stack = np.zeros((len(patches) + 1, 12, 12))
    for layer, (logits, left, top) in zip(stack[1:], patches, strict=True):
        layer[top : top + logits.shape[0], left : left + logits.shape[1]] = logits
    for number, patch in enumerate(
        argmax_masks([LogitPatch(*each) for each in patches], len(patches)), 1
    ):
        assert (rle.decode(rle.encode_patch(*patch, (12, 12))) == (stack.argmax(0) == number)).all()


@given(arrays(bool, (12, 12)), arrays(bool, (12, 12)), PLACES, PLACES, st.booleans())
def test_a_correction_is_obeyed_whatever_the_model_says(mask, answer, x, y, grow):
    click = x + 0.5, y + 0.5, POSITIVE if grow else NEGATIVE
    result = corrected(
        (mask, 0, 0), ((9, 9, POSITIVE),), click, lambda _: (answer, 0, 0), 1.5, (12, 12)
    )
    (before, after), _, _ = aligned([(mask, 0, 0), result])
    assert holds(result, click) == grow
    assert not (before & ~after if grow else after & ~before).any()


def test_the_papers_measures_and_click_order():
    def masks(*boxes):
        return [rle.encode_patch(block(*box), 0, 0, SHAPE) for box in boxes]

    truth = masks((0, 0, 4, 10), (10, 0, 14, 10), (20, 0, 24, 10), (30, 0, 34, 10))
    proposals = masks(
        (0, 0, 4, 10), (10, 0, 14, 6), (10, 6, 14, 10), (20, 0, 24, 3), (0, 20, 9, 29)
    )
    result = outcome(truth, [], [], proposals)
    assert result.ious == pytest.approx([1, 0.6, 0.3, 0])
    assert (result.false_negatives, result.false_positives) == (2, 3)
    assert click_order(np.random.default_rng(0), truth, proposals) == [3, 2, 1, 0]
    assert outcome(truth, [0], masks((30, 0, 34, 10)), []).ious.tolist() == [0, 0, 0, 0]
    assert [clicks_given(n, missing) for n, missing in ((7, 0.5), (10, 0.3), (1, 0.05))] == [
        3,
        7,
        0,
    ]
