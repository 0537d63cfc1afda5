"""How a frame's pixels reach the network: small for the encoder, and whole for the outlines."""

import math

import cv2
import numpy as np

from vine_seg_ros.core.arrays import Array, Image, Shape

LONGEST = 4  # times the resolution, for a frame that is a mere strip


def encoder_scale(shape: Shape, resolution: int) -> float:
    """The encoder's pixels for each of the frame's."""
    return min(resolution / math.sqrt(shape[0] * shape[1]), LONGEST * resolution / max(shape))


def rescaled(image: Image, scale: float) -> Image:
    """Without aliasing, and by exactly `scale`, so that one factor maps points both ways."""
    least = math.ceil(1 / scale)
    if min(image.shape[:2]) < least:
        image = cv2.copyMakeBorder(image, 0, least, 0, least, cv2.BORDER_REPLICATE)
    kind = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
    return cv2.resize(image, None, fx=scale, fy=scale, interpolation=kind)


class ColourSampler:
    """Looks up pixels, each with the mean of its neighbours."""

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
