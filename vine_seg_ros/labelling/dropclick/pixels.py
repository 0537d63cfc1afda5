"""Prepares a frame's pixels: rescaled for the encoder, and at full size for mask edges."""

import math

import cv2
import numpy as np

from vine_seg_ros.core.arrays import Array, Image, Shape

MAX_SIDE = 4  # times the resolution; it limits very long and thin frames


def encoder_scale(shape: Shape, resolution: int) -> float:
    """The factor that gives a frame about `resolution`² pixels."""
    return min(resolution / math.sqrt(shape[0] * shape[1]), MAX_SIDE * resolution / max(shape))


def rescaled(image: Image, scale: float) -> Image:
    """Resize without aliasing, by exactly `scale`, so that one factor maps points both ways."""
    least = math.ceil(1 / scale)
    if min(image.shape[:2]) < least:
        image = cv2.copyMakeBorder(image, 0, least, 0, least, cv2.BORDER_REPLICATE)
    kind = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
    return cv2.resize(image, None, fx=scale, fy=scale, interpolation=kind)


class ColourSampler:
    """Samples an image's colours, each with the mean of its 5×5 neighbourhood."""

    def __init__(self, image: Image) -> None:
        self._layers = np.ascontiguousarray(image), cv2.blur(image, (5, 5))

    def at(self, points: Array) -> Array:
        """uint8 (n, 6) for points (n, 2); the border repeats."""
        height, width = self._layers[0].shape[:2]
        columns, rows = np.clip(points, 0, (width - 1, height - 1)).astype(np.int64).T
        flat = rows * width + columns
        return np.hstack([layer.reshape(-1, 3).take(flat, 0) for layer in self._layers])


def cell_centres(shape: Shape, stride: int) -> Array:
    """The centres (n, 2) of a map's cells, row by row."""
    rows, columns = np.indices(shape, np.float32).reshape(2, -1)
    centres: Array = (np.column_stack([columns, rows]) + 0.5) * stride
    return centres
