"""Picks sharp, varied frames from recordings."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from vine_seg_ros.core.arrays import Array
from vine_seg_ros.frames.thumbnails import NEAR_DUPLICATE, distances, normalised

NEIGHBOURS = 5  # on each side, against which a frame's sharpness is judged
LEAST_SHARPNESS = 0.3  # as a share of the median; a covered lens or a bump falls below it
UNRELATED = 0.8  # the distance from which frames count as wholly different
MOST_CANDIDATES = 20_000


def pick(thumbnails: Array, sharpness: Array, count: int) -> list[int]:
    """The indices of up to `count` sharp frames, each as unlike the earlier picks as possible.

    A greater count gives the same picks first, so collecting again adds nothing by chance.
    """
    usual = max(float(np.median(sharpness)), 1e-6)
    nearby = sliding_window_view(np.pad(sharpness, NEIGHBOURS), 2 * NEIGHBOURS + 1).max(1)
    quality = (sharpness / np.maximum(nearby, usual)) ** 3
    quality[sharpness < LEAST_SHARPNESS * np.median(sharpness)] = -1
    # Of a long recording, only the best frame of each stretch competes.
    stretch = -(-len(quality) // max(MOST_CANDIDATES, 2 * count))
    padded = np.pad(quality, (0, -len(quality) % stretch), constant_values=-2).reshape(-1, stretch)
    candidates = padded.argmax(1) + stretch * np.arange(len(padded))
    candidates = candidates[quality[candidates] >= 0]

    vectors, quality = normalised(thumbnails[candidates]), quality[candidates] + 1e-6
    # Thumbnails alone would pick a passing post again and again, so picks also keep apart along
    # the drive. `travel` measures that as the accumulated change from frame to frame.
    travel = np.cumsum(np.linalg.norm(np.diff(vectors, axis=0, prepend=vectors[:1]), axis=1))
    novelty, gap = np.full(len(travel), UNRELATED), np.full(len(travel), travel[-1] + 1)
    picks: list[int] = []
    while (
        len(picks) < count and (merit := quality * gap * novelty * (novelty > NEAR_DUPLICATE)).any()
    ):
        picks.append(int(candidates[best := merit.argmax()]))
        novelty = np.minimum(novelty, distances(vectors, vectors[best]))
        gap = np.minimum(gap, np.abs(travel - travel[best]))
    return picks
