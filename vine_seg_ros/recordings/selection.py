"""Picks sharp, varied frames from recordings."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from vine_seg_ros.core.arrays import Array
from vine_seg_ros.frames.thumbnails import NEAR_DUPLICATE, distances, normalised

NEIGHBOURS = 5  # on each side, against which a frame's sharpness is judged
HOPELESS = 0.3  # of the usual sharpness: a covered lens, or a bump
UNRELATED = 0.8  # the distance from which frames count as wholly different
MOST_CANDIDATES = 20_000


def pick(looks: Array, sharpness: Array, count: int) -> list[int]:
    """Up to `count` indices, each time of the frame least like those before it, if it is sharp.

    A greater count only adds to the picks, so collecting again adds nothing new by chance.
    """
    usual = max(float(np.median(sharpness)), 1e-6)
    nearby = sliding_window_view(np.pad(sharpness, NEIGHBOURS), 2 * NEIGHBOURS + 1).max(1)
    quality = (sharpness / np.maximum(nearby, usual)) ** 3
    quality[sharpness < HOPELESS * np.median(sharpness)] = -1
    # Of a long recording, only the best frame of each stretch competes.
    stretch = -(-len(looks) // max(MOST_CANDIDATES, 2 * count))
    padded = np.pad(quality, (0, -len(looks) % stretch), constant_values=-2).reshape(-1, stretch)
    candidates = padded.argmax(1) + stretch * np.arange(len(padded))
    candidates = candidates[quality[candidates] >= 0]

    vectors, quality = normalised(looks[candidates]), quality[candidates] + 1e-6
    # Looks alone would pick a passing post again and again, so picks also keep apart along the way.
    way = np.cumsum(np.linalg.norm(np.diff(vectors, axis=0, prepend=vectors[:1]), axis=1))
    novelty, gap = np.full(len(way), UNRELATED), np.full(len(way), way[-1] + 1)
    picks: list[int] = []
    while (
        len(picks) < count and (merit := quality * gap * novelty * (novelty > NEAR_DUPLICATE)).any()
    ):
        picks.append(int(candidates[best := merit.argmax()]))
        novelty = np.minimum(novelty, distances(vectors, vectors[best]))
        gap = np.minimum(gap, np.abs(way - way[best]))
    return picks
