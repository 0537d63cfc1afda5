"""Masks as polygons along the edges of their pixels, so that filling them gives the mask again."""

import cv2
import numpy as np

from vine_seg_ros.core.arrays import Array
from vine_seg_ros.geometry.patches import Patch


def outlines(patch: Patch) -> tuple[list[Array], list[Array]]:
    """A mask's polygons, each as corners (n, 2): those of its parts, and those of its holes."""
    mask, left, top = patch
    if not mask.size:
        return [], []
    # OpenCV goes through pixel centres; at twice the size, those lie next to the true corners.
    doubled = mask.astype(np.uint8).repeat(2, 0).repeat(2, 1)
    contours, tree = cv2.findContours(doubled, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    parts: list[Array] = []
    holes: list[Array] = []
    for index, contour in enumerate(contours):
        corners = (contour[:, 0] + 1) // 2 + (left, top)
        corners = corners[(corners != np.roll(corners, 1, 0)).any(1)]
        (parts if tree[0, index, 3] < 0 else holes).append(corners)
    return parts, holes


def joined(rings: list[Array]) -> Array:
    """Join polygons into one, by links that are walked there and back and so have no area."""
    whole, *others = sorted(rings, key=len, reverse=True)
    for ring in others:
        near = np.abs(whole - ring.mean(0)).sum(1).argmin()
        start = np.abs(ring - whole[near]).sum(1).argmin()
        whole = np.vstack([whole[: near + 1], ring[start:], ring[: start + 1], whole[near:]])
    return whole
