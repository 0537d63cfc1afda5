"""Geometry of axis-aligned boxes."""

import numpy as np
from pycocotools import mask as coco_mask

from vine_seg_ros.core.arrays import Array, Boxes, Shape


def areas(boxes: Boxes) -> Array:
    """Area of each box; zero for an inverted one."""
    sides = np.maximum(boxes[..., 2:] - boxes[..., :2], 0)
    area: Array = sides[..., 0] * sides[..., 1]
    return area


def intersections(first: Boxes, second: Boxes) -> Boxes:
    """The common part of every pair, (n, m, 4); inverted where there is none."""
    starts = np.maximum(first[:, None, :2], second[None, :, :2])
    ends = np.minimum(first[:, None, 2:], second[None, :, 2:])
    return np.concatenate([starts, ends], axis=2)


def rectangles_of(boxes: Boxes) -> Array:
    """Rows of left, top, width and height, in double precision, as OpenCV and COCO take them."""
    rectangles = np.array(boxes, np.float64, order="C")
    rectangles[:, 2:] -= rectangles[:, :2]
    return rectangles


def box_iou(first: Boxes, second: Boxes) -> Array:
    """Intersection over union of every pair, (n, m)."""
    iou = coco_mask.iou(rectangles_of(first), rectangles_of(second), [0] * len(second))
    return np.reshape(iou, (len(first), len(second)))  # it gives a bare list if there is no pair


def clip_boxes(boxes: Boxes, shape: Shape) -> Boxes:
    """Clip the boxes to an image of this height and width."""
    clipped: Boxes = np.minimum(np.maximum(boxes, 0), np.array(shape[::-1] * 2, boxes.dtype))
    return clipped


def pixel_bounds(boxes: Boxes, shape: Shape) -> Array:
    """Integer slice bounds of the image's pixels whose centres lie in each box."""
    bounds: Array = np.ceil(clip_boxes(boxes, shape) - 0.5).astype(np.int64)
    return bounds


def corners_of(centred: Array) -> Boxes:
    """Boxes from rows of centre x, centre y, width and height."""
    half = centred[:, 2:4] / 2
    return np.concatenate([centred[:, :2] - half, centred[:, :2] + half], axis=1)
