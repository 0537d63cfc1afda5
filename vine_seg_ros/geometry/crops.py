"""Cuts out the square crop that the segmenter sees, and maps its output back to the frame."""

from collections.abc import Sequence

import cv2
import numpy as np

from vine_seg_ros.core.arrays import Array

CROP_SIZE = 128
CROP_STEP = 16  # the segmenter's largest stride, of which the width of a crop is a multiple
GREY = (114, 114, 114)  # the padding that YOLO detectors are trained with

Box = Array | Sequence[float]  # x1, y1, x2, y2


def square_of(box: Box) -> tuple[float, float, float]:
    """Left, top and side of the square that shares the box's centre and longer side."""
    x1, y1, x2, y2 = map(float, box)
    side = max(x2 - x1, y2 - y1, 1.0)
    return (x1 + x2 - side) / 2, (y1 + y2 - side) / 2, side


def sampling_grid(left: float, top: float, step_x: float, step_y: float) -> Array:
    """The inverse map for `cv2.warpAffine`, which counts from pixel centres, not corners."""
    return np.array([[step_x, 0, left + (step_x - 1) / 2], [0, step_y, top + (step_y - 1) / 2]])


def square_crop(
    image: Array, box: Box, fill: tuple[int, int, int] = GREY, columns: int = CROP_SIZE
) -> Array:
    """The middle `columns` of the box's square at 128×128, with `fill` where it leaves the image.

    Its cost does not depend on the size of the image or of the box.
    """
    left, top, side = square_of(box)
    step = side / CROP_SIZE
    return cv2.warpAffine(
        image,
        sampling_grid(left + (CROP_SIZE - columns) / 2 * step, top, step, step),
        (columns, CROP_SIZE),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderValue=fill,
    )


def crop_width(box: Box, widths: Sequence[int]) -> int:
    """The narrowest of the ascending `widths` for which the cropped columns hold the whole box."""
    x1, y1, x2, y2 = map(float, box)
    needed = CROP_SIZE * (x2 - x1) / max(x2 - x1, y2 - y1, 1.0)
    return next((each for each in widths if each >= needed), CROP_SIZE)


def uncrop(values: Array, box: Box, bounds: Array | Sequence[int]) -> Array:
    """Resample a map of a `square_crop`, at any resolution, onto the pixels in `bounds`."""
    x1, y1, x2, y2 = map(int, bounds)
    if x2 <= x1 or y2 <= y1:
        return np.zeros((max(y2 - y1, 0), max(x2 - x1, 0)), values.dtype)
    left, top, side = square_of(box)
    rows, columns = values.shape
    step = rows / side
    return cv2.warpAffine(
        values,
        sampling_grid((x1 - left) * step - (rows - columns) / 2, (y1 - top) * step, step, step),
        (x2 - x1, y2 - y1),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )
