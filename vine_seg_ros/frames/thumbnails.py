"""Compares frames by their thumbnails, to find near-duplicates, and measures their sharpness."""

import cv2
import numpy as np

from vine_seg_ros.core.arrays import Array, Image

THUMBNAIL_SIZE = (24, 18)
THUMBNAIL_BYTES = THUMBNAIL_SIZE[0] * THUMBNAIL_SIZE[1] * 3
NEAR_DUPLICATE = 0.15  # a distance that noise and exposure stay below, and slow driving exceeds
WORKING_WIDTH = 480


def _small(image: Image) -> Image:
    """Resize to the working width. Skipping pixels first bounds the cost for large frames."""
    if image.shape[:2] == (1, 1):  # OpenCV 4.5.4 cannot resize a single colour pixel
        image = image.repeat(2, 0).repeat(2, 1)
    step = max(image.shape[1] // (2 * WORKING_WIDTH), 1)
    height = max(round(WORKING_WIDTH * min(image.shape[0] / image.shape[1], 4)), 1)
    return cv2.resize(image[::step, ::step] if step > 2 else image, (WORKING_WIDTH, height))


def thumbnail_of(image: Image) -> Array:
    """A 24×18 BGR thumbnail, as a flat uint8 array. Projects store these."""
    return cv2.resize(_small(image), THUMBNAIL_SIZE, interpolation=cv2.INTER_AREA).ravel()


def normalised(thumbnails: Array) -> Array:
    """Thumbnails (n, bytes) with brightness and contrast removed: vectors of length 1 or less."""
    values = thumbnails.astype(np.float32)
    values -= values.mean(1, keepdims=True)
    # A blank frame has only noise, which must not be blown up.
    values /= np.maximum(np.linalg.norm(values, axis=1, keepdims=True), 8 * THUMBNAIL_BYTES**0.5)
    return values


def distances(many: Array, one: Array) -> Array:
    """From each `normalised` thumbnail to one: 0 for the same picture, about 1.4 if unrelated."""
    squares = np.einsum("ij,ij->i", many, many) + one @ one - 2 * (many @ one)
    apart: Array = np.sqrt(np.maximum(squares, 0))
    return apart


def sharpness(image: Image) -> float:
    """The mean second derivative along the blurrier axis, since driving blurs along one only."""
    grey = cv2.cvtColor(_small(image), cv2.COLOR_BGR2GRAY)
    curvatures = (cv2.Sobel(grey, cv2.CV_16S, *order) for order in ((2, 0), (0, 2)))
    return float(min(cv2.norm(each, cv2.NORM_L1) for each in curvatures) / grey.size)
