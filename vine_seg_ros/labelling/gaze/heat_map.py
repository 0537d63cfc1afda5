"""Draws where a person looked."""

import cv2
import numpy as np

from vine_seg_ros.core.arrays import Array, Image

WIDTH = 960
SPREAD = 16  # the Gaussian's standard deviation, in pixels


def draw_heat_map(image: Image, fractions: Array) -> Image:
    """Draw the density of points (n, 2), in fractions of the image, over a grey copy of it."""
    height = int(np.clip(round(WIDTH * image.shape[0] / image.shape[1]), 1, 4 * WIDTH))
    grey = cv2.cvtColor(cv2.resize(image, (WIDTH, height)), cv2.COLOR_BGR2GRAY)
    counts = np.histogram2d(fractions[:, 1], fractions[:, 0], (height, WIDTH), ((0, 1), (0, 1)))[0]
    heat = cv2.GaussianBlur(counts.astype(np.float32), (0, 0), SPREAD)
    heat = np.sqrt(heat / max(float(heat.max()), 1e-12))
    colours = cv2.applyColorMap((heat * 255).astype(np.uint8), cv2.COLORMAP_INFERNO)
    return cv2.blendLinear(
        colours, cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR), 0.8 * heat, 1 - 0.8 * heat
    )
