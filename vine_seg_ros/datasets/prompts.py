"""Prompts: the clicks, or the corners of a box, that tell a model which object to segment."""

from collections.abc import Sequence

import cv2
import numpy as np

from vine_seg_ros.core.arrays import Array, Mask

NEGATIVE, POSITIVE, TOP_LEFT, BOTTOM_RIGHT = range(4)  # as SAM numbers them
Point = tuple[float, float, int]  # x and y in pixels, where pixel i covers i to i + 1; its kind
Prompt = tuple[Point, ...]


def box_prompt(box: Sequence[float]) -> Prompt:
    """The prompt for x1, y1, x2, y2."""
    return (box[0], box[1], TOP_LEFT), (box[2], box[3], BOTTOM_RIGHT)


def prompt_point(prompt: Prompt | Array) -> Array:
    """The middle of a prompt's box or, without one, of its positive clicks."""
    points = np.asarray(prompt, float)
    corners = points[points[:, 2] >= TOP_LEFT]
    middle: Array = (corners if len(corners) else points[points[:, 2] == POSITIVE])[:, :2].mean(0)
    return middle


def click_point(mask: Mask, x: int = 0, y: int = 0) -> Array:
    """The x, y of a simulated click on a mask whose corner is at `x`, `y` in the frame.

    As in DropClick's paper, it is the centre of mass or, if that is off the object, the point that
    erosion removes last.
    """
    left, top, width, height = cv2.boundingRect(mask.astype(np.uint8))
    patch = mask[top : top + height, left : left + width]
    rows, columns = patch.nonzero()
    row, column = round(rows.mean()), round(columns.mean())
    if not patch[row, column]:
        depth = cv2.distanceTransform(np.pad(patch, 1).astype(np.uint8), cv2.DIST_L1, 3)[1:-1, 1:-1]
        rows, columns = (depth == depth.max()).nonzero()
        nearest = np.hypot(rows - row, columns - column).argmin()
        row, column = rows[nearest], columns[nearest]
    return np.array([x + left + column + 0.5, y + top + row + 0.5])


def jittered(rng: "np.random.Generator", point: Array, box: Array) -> Array:
    """Add the paper's Gaussian noise to a click.

    It is cut off at three standard deviations, which are a fifth of the box's longer side.
    """
    radius = (box[2:] - box[:2]).max() / 5
    while np.hypot(*(offset := rng.normal(0, radius / 3, 2))) > radius:
        pass
    noisy: Array = point + offset
    return noisy
