"""The square crop that the segmenter sees, and the way back into the frame."""

import cv2
import numpy as np

from vine_seg_ros.core.arrays import Array

CROP_SIZE = 128
GREY = (114, 114, 114)  # the padding that YOLO detectors are trained with


def square_of(box: Array) -> tuple[float, float, float]:
    """Left, top and side of the square that shares the box's centre and longer side."""
    x1, y1, x2, y2 = box.tolist()
    side = max(x2 - x1, y2 - y1, 1.0)
    return (x1 + x2 - side) / 2, (y1 + y2 - side) / 2, side


def sampling_grid(left: float, top: float, step_x: float, step_y: float) -> Array:
    """The inverse map for `cv2.warpAffine`, which counts from pixel centres, not corners."""
    return np.array([[step_x, 0, left + (step_x - 1) / 2], [0, step_y, top + (step_y - 1) / 2]])


def square_crop(image: Array, box: Array, fill: tuple[int, int, int] = GREY) -> Array:
    """The box's square at 128×128, padded with `fill` where it leaves the image.

    Training cuts its images and masks with this function too. Its cost does not depend on the size
    of the image or of the box.
    """
    left, top, side = square_of(box)
    step = side / CROP_SIZE
    return cv2.warpAffine(
        image,
        sampling_grid(left, top, step, step),
        (CROP_SIZE, CROP_SIZE),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderValue=fill,
    )


def uncrop(values: Array, box: Array, bounds: Array) -> Array:
    """Resample a map of any resolution over the box's square onto the pixels in `bounds`."""
    x1, y1, x2, y2 = bounds.tolist()
    if x2 <= x1 or y2 <= y1:
        return np.zeros((max(y2 - y1, 0), max(x2 - x1, 0)), values.dtype)
    left, top, side = square_of(box)
    step = len(values) / side
    return cv2.warpAffine(
        values,
        sampling_grid((x1 - left) * step, (y1 - top) * step, step, step),
        (x2 - x1, y2 - y1),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )
