"""A detector's training image with its labels, and the augmentations that change both."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from vine_seg_ros.core.arrays import Array, Image
from vine_seg_ros.geometry.boxes import areas, clip_boxes
from vine_seg_ros.geometry.crops import GREY, sampling_grid
from vine_seg_ros.training.data.teacher_tokens import NO_TOKEN

LEAST_KEPT = 0.25  # of a box's area, for it to stay labelled when it is cut
SMALLEST_BOX = (1.5, 6)  # pixels of width and height


@dataclass(frozen=True, eq=False)
class Sample:
    """An image with its labels."""

    image: Image
    objects: Array  # rows of x1, y1, x2, y2, class
    ignored: Array  # the same, of regions that are neither an object nor background
    tokens: Array  # numbers of the teacher's tokens, on a grid over the image; in a crop, by pixel


def cropped(whole: Sample, corner: Array, scale: Array, size: Array) -> Sample:
    """The part from `corner` on, enlarged by `scale`, which mirrors it if it is negative.

    All three are pairs of x and y; `size` is the result's, in pixels.
    """
    image = cv2.warpAffine(
        whole.image,
        sampling_grid(*corner, *(1 / scale)),
        size.tolist(),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderValue=GREY,
    )
    rows = np.concatenate([whole.objects, whole.ignored])
    uncut = np.sort((rows[:, :4].reshape(-1, 2, 2) - corner) * scale, 1).reshape(-1, 4)
    rows[:, :4] = boxes = clip_boxes(uncut, image.shape[:2])
    # What is left of a cut or shrunken object is neither an object nor background.
    kept = (areas(boxes) > LEAST_KEPT * areas(uncut)) & (np.arange(len(rows)) < len(whole.objects))
    kept &= (boxes[:, 2:] - boxes[:, :2] > SMALLEST_BOX).all(1)
    return Sample(
        image,
        rows[kept],
        rows[~kept & (areas(boxes) > 0)],
        _cropped_tokens(whole, corner, scale, size),
    )


def _cropped_tokens(whole: Sample, corner: Array, scale: Array, size: Array) -> Array:
    """The number of the token under each pixel of that crop."""
    padded = np.pad(whole.tokens, 1, constant_values=NO_TOKEN)
    for axis, (start, factor, count) in zip(
        (1, 0), zip(corner, scale, size, strict=True), strict=True
    ):
        shares = (start + (np.arange(count) + 0.5) / factor) / whole.image.shape[axis]
        cells = np.floor(shares * whole.tokens.shape[axis]).astype(int)
        padded = padded.take(cells + 1, axis, mode="clip")
    return padded


def mixed_up(window: Sample, other: Sample, share: float) -> Sample:
    """The window with another showing faintly through it, whose objects are ignored."""
    return replace(
        window,
        image=cv2.addWeighted(window.image, 1 - share, other.image, share, 0),
        ignored=np.concatenate([window.ignored, other.objects, other.ignored]),
    )
