"""Draws synthetic posts and stakes into photos, so that the detector tells them from trunks."""

import cv2
import numpy as np

from vine_seg_ros.core.arrays import Array, Image
from vine_seg_ros.geometry.boxes import areas, clip_boxes, intersections

# BGR: rusty steel, painted steel, zinc, concrete, weathered wood, bamboo
COLOURS = np.array(
    [(35, 40, 60), (40, 35, 35), (175, 170, 165), (200, 205, 210), (105, 115, 125), (110, 155, 185)]
)
MOST_HIDDEN = 0.25  # of a trunk's box


def draw_post(rng: np.random.Generator, window: Image, boxes: Array, zoom: float) -> Array | None:
    """Draw one in place and return its box, unless it would hide a trunk."""
    rows, columns = window.shape[:2]
    height = max(int(zoom * np.exp(rng.uniform(np.log(70), np.log(450)))), 8)
    width = max(int(height * np.exp(rng.uniform(np.log(0.012), np.log(0.09)))), 2)
    left, bottom, lean = rng.uniform(0, columns), rng.uniform(0.3, 1.1) * rows, rng.normal(0, 0.06)
    ends = sorted((left, left + lean * height))
    box = np.array([[ends[0], bottom - height, ends[1] + width, bottom]])
    if (areas(intersections(box, boxes)) > MOST_HIDDEN * areas(boxes)).any():
        return None

    def shading(cells: tuple[int, int], deviation: float) -> Array:
        return cv2.resize(rng.normal(0, rng.uniform(0, deviation), cells), (width, height))

    # Its profile, the grain, and the shadows of leaves.
    light = np.exp(shading((1, 4), 0.5) + shading((24, 8), 0.2) + shading((12, 1), 0.35))
    paint = COLOURS[rng.integers(len(COLOURS))] * np.exp(rng.normal(0, 0.3)) * light[..., None]
    if rng.random() < 0.2:  # a tag or a clip
        top = rng.integers(height)
        paint[top : top + 2 * width] = rng.uniform(150, 255)
    post = np.dstack([np.minimum(paint, 255), np.full(light.shape, 255)]).astype(np.uint8)
    matrix = np.array([[1, -lean, left + lean * height], [0, 1, bottom - height]])
    placed = cv2.warpAffine(post, matrix, (columns, rows))  # its colours fade with its alpha
    behind = cv2.multiply(window, cv2.merge([255 - placed[..., 3]] * 3), scale=1 / 255)
    window[:] = cv2.add(behind, np.ascontiguousarray(placed[..., :3]))
    return clip_boxes(box, (rows, columns))
