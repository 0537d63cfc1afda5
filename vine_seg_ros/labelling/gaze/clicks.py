"""Turns fixations into prompts for DropClick."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from vine_seg_ros.core.arrays import Array
from vine_seg_ros.datasets.labels import LabelledObject
from vine_seg_ros.datasets.project.history import FrameLabels
from vine_seg_ros.datasets.project.project import Entry
from vine_seg_ros.datasets.prompts import POSITIVE, Prompt, click_point
from vine_seg_ros.labelling.dropclick.labeller import Labeller
from vine_seg_ros.labelling.dropclick.predictor import FramePredictor
from vine_seg_ros.labelling.gaze.snapping import constant_offset, snapped, without_repeats
from vine_seg_ros.labelling.operations import UNDECIDED

MIN_SCORE = 0.1  # the object score from which a fixation makes a proposal a clicked object
OFFSET_FRAMES = 40  # on which the offset is estimated; they are encoded twice
MAX_AREA = 0.05  # as a share of the frame; an untaught labeller's larger masks are ground or sky


def estimate_offset(labeller: Labeller, fixations: Mapping[Entry, Array]) -> Array:
    """The shift (x, y) that corrects the tracker's constant error, in frame widths."""
    pairs = []
    for entry in list(fixations)[:: len(fixations) // (OFFSET_FRAMES + 1) + 1]:
        with labeller.predictor(entry) as predictor:
            patches = [each.patch for each in predictor.predict([], MIN_SCORE).proposed]
        centres = np.reshape([click_point(*each) for each in patches], (-1, 2))
        pairs.append((fixations[entry] / entry.shape[1], centres / entry.shape[1]))
    return constant_offset(pairs)


def label_frame_by_gaze(
    labeller: Labeller, entry: Entry, labels: FrameLabels, fixations: Array
) -> FrameLabels:
    """Add an object for each one that was fixated, replacing an earlier run's, and proposals."""
    with labeller.predictor(entry) as predictor:
        prompts = _prompts(predictor, fixations, labeller.metadata.finds_objects)
    fixated = (
        LabelledObject((0, 0, 0, 0), UNDECIDED, state="clicked", prompt=each) for each in prompts
    )
    kept = (each for each in labels.objects if each.state != "clicked" or each.clicks)
    objects = (*kept, *(each for each in fixated if each.prompt not in _overruled_prompts(labels)))
    return labeller.label(entry, replace(labels, objects=objects))


def _overruled_prompts(labels: FrameLabels) -> set[Prompt]:
    """The prompts of the objects that a person has since rejected or corrected."""
    fixed = (each.prompt for each in labels.objects if each.state in ("rejected", "reviewed"))
    return {prompt[:length] for prompt in fixed for length in (1, 2)}


def _prompts(predictor: FramePredictor, fixations: Array, taught: bool) -> list[Prompt]:
    """One prompt for each object that the fixations (n, 2) are on."""
    width = predictor.encoded.shape[1]
    candidates = predictor.predict([], MIN_SCORE).proposed
    points, boxes = [], []
    for fixation in fixations:
        near = snapped(fixation, [each.patch for each in candidates], width)
        if near and taught:
            points.append(near[1])
        elif near:  # untaught, SAM does better with the detector's box than with a click
            boxes.append(candidates[near[0]].prompt)
        elif not taught and _could_be_an_object(predictor, fixation):
            points.append(fixation)
    distinct = without_repeats(points, lambda point: predictor.mask(_click(point)), width)
    return [*dict.fromkeys(boxes), *(_click(points[each]) for each in distinct)]


def _could_be_an_object(predictor: FramePredictor, point: Array) -> bool:
    """An untaught labeller knows only trunks, so it can judge anything else by its size alone."""
    height, width = predictor.encoded.shape
    inside = ((point >= 0) & (point < (width, height))).all()
    return bool(inside and predictor.mask(_click(point))[0].sum() <= MAX_AREA * height * width)


def _click(point: Array) -> Prompt:
    return ((float(point[0]), float(point[1]), POSITIVE),)
