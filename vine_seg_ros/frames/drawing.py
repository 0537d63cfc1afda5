"""Draws results on images: overlays and contact sheets."""

from collections.abc import Sequence

import cv2
import numpy as np

from vine_seg_ros.core.arrays import Image
from vine_seg_ros.frames.instances import Instances
from vine_seg_ros.geometry.letterbox import Letterbox

# BGR. No green or brown, which would not stand out in a vineyard.
PALETTE = (
    (255, 0, 255),
    (255, 220, 0),
    (0, 150, 255),
    (255, 110, 60),
    (0, 240, 255),
    (140, 80, 255),
)
WHITE = (255, 255, 255)
OPACITY = 0.5


def draw_instances(
    image: Image, found: Instances, width: int | None = None, target: int | None = None
) -> Image:
    """A copy of the image, at most `width` wide, with masks, boxes, ids and scores drawn on it.

    The instance at the index `target` is white.
    """
    scale = min((width or image.shape[1]) / image.shape[1], 1.0)
    size = (round(image.shape[1] * scale), max(round(image.shape[0] * scale), 1))
    canvas = cv2.resize(image, size)
    line = max(round(size[0] / 640), 1)
    for index, (x1, y1, x2, y2) in enumerate(np.round(found.bounds * scale).astype(int).tolist()):
        number = found.ids[index] if found.ids else index
        colour = WHITE if index == target else PALETTE[number % len(PALETTE)]
        patch, region = found.patches[index], canvas[y1:y2, x1:x2]
        if patch is not None and patch.size and region.size:
            under = cv2.resize(patch.view(np.uint8), region.shape[1::-1]).view(bool)
            region[under] = region[under] * (1 - OPACITY) + np.multiply(colour, OPACITY)
        cv2.rectangle(
            canvas, (x1, y1), (x2 - 1, y2 - 1), colour, line * (2 if index == target else 1)
        )
        corner = (x1, max(y1 - 3 * line, 10 * line))
        cv2.putText(
            canvas,
            f"{number}: " * bool(found.ids) + f"{found.scores[index]:.2f}",
            corner,
            cv2.FONT_HERSHEY_SIMPLEX,
            0.35 * line,
            colour,
            line,
            cv2.LINE_AA,
        )
    return canvas


def contact_sheet(images: Sequence[Image], side: int, columns: int) -> Image:
    """The images in a grid of square cells."""
    sheet = np.zeros((max(-(-len(images) // columns), 1) * side, columns * side, 3), np.uint8)
    for index, image in enumerate(images):
        top, left = (side * each for each in divmod(index, columns))
        sheet[top : top + side, left : left + side] = Letterbox.into(
            image.shape[:2], (side, side)
        ).apply(image)
    return sheet
