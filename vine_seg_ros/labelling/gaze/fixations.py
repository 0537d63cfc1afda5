"""Finds fixations, the stretches between saccades.

It thresholds velocity and not dispersion, since a vine drifts through the image of someone who
walks past with their eyes on it.
"""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from vine_seg_ros.core.arrays import Array
from vine_seg_ros.labelling.gaze.samples import Gaze

SACCADE_SPEED = 0.5  # frame widths a second; about 45 degrees a second on glasses
WINDOW = 0.02  # seconds before and after a sample, over which its speed is taken
LONGEST_GAP = 0.075  # seconds without a usable sample that do not end a fixation
USUAL_SHAPE = (1080, 1920)  # assumed where the scene camera's size is unknown


@dataclass(frozen=True, eq=False)
class Fixation:
    """One fixation. Its point and its frame are those of its middle sample."""

    start: float  # seconds
    end: float
    middle: int  # the index of that sample
    point: Array  # in the gaze's own units


def find_fixations(gaze: Gaze, min_seconds: float) -> list[Fixation]:
    """The fixations that last long enough and, as far as that is known, lie in the frame."""
    usable = np.flatnonzero(np.isfinite(gaze.points[:, 0]))
    if len(usable) < 2:
        return []
    shape = gaze.scene or USUAL_SHAPE
    times, points = gaze.times[usable], gaze.points[usable]
    steps = np.diff(times)
    step = float(np.median(np.diff(gaze.times))) or float(np.abs(steps).max()) or 1.0
    half_window = int(np.clip(round(WINDOW / step), 1, 50))
    padded = np.pad(points, ((half_window, half_window), (0, 0)), "edge")
    points = np.median(sliding_window_view(padded, 2 * half_window + 1, axis=0), axis=2)
    positions = (points * shape[::-1] if gaze.normalised else points) / shape[1]  # in frame widths

    # A fixation ends between two samples at a saccade, a gap in time, or a change of image.
    index = np.arange(len(steps))
    before = np.maximum(index - half_window + 1, 0)
    after = np.minimum(index + half_window, len(steps))
    travel = np.linalg.norm(positions[after] - positions[before], axis=1)
    breaks = travel > SACCADE_SPEED * np.maximum(times[after] - times[before], step)
    breaks |= (steps < 0) | (steps > max(LONGEST_GAP, 1.5 * step))
    if gaze.stills and gaze.frames is not None:
        breaks |= np.diff(gaze.frames[usable]) != 0

    edges = np.concatenate([[0], np.flatnonzero(breaks) + 1, [len(times)]])
    firsts, lasts = edges[:-1], edges[1:] - 1
    # The window shortens a fixation at both ends, and the last sample lasts a step.
    margin = np.where(lasts > firsts, (2 * half_window - 1) * step, 0)
    long = times[lasts] - times[firsts] + margin >= min_seconds - 1e-6
    fixations = []
    for first, last in zip(firsts[long].tolist(), lasts[long].tolist(), strict=True):
        middle = (first + last) // 2
        if (points[middle] >= 0).all() and not (gaze.normalised and (points[middle] >= 1).any()):
            fixations.append(
                Fixation(times[first], times[last], int(usable[middle]), points[middle])
            )
    return fixations
