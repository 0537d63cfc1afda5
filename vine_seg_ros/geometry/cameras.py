"""A pinhole camera at a pose."""

from dataclasses import dataclass

import numpy as np

from vine_seg_ros.core.arrays import Array, Shape


@dataclass(frozen=True, eq=False)
class Camera:
    """An undistorted camera. Its optical frame has x right, y down and z forward."""

    shape: Shape
    focal: float  # pixels
    position: Array  # metres, in the world
    rotation: Array  # 3×3, from the optical frame to the world

    @property
    def matrix(self) -> Array:
        """The intrinsics K, in which whole numbers are pixel centres."""
        height, width = self.shape
        return np.array(
            [[self.focal, 0, (width - 1) / 2], [0, self.focal, (height - 1) / 2], [0, 0, 1]]
        )

    def project(self, points: Array) -> tuple[Array, Array]:
        """Pixels (..., 2) and depths (...) of world points. Behind the camera, ignore pixels."""
        seen = (points - self.position) @ (self.rotation @ self.matrix.T)
        return seen[..., :2] / np.maximum(seen[..., 2:], 1e-3), seen[..., 2]

    def rays(self) -> Array:
        """Each pixel's direction in the world, scaled to a depth of 1: (3, height, width)."""
        towards = (self.rotation @ np.linalg.inv(self.matrix)).astype(np.float32)[:, :, None, None]
        rows, columns = (np.arange(side, dtype=np.float32) for side in self.shape)
        rays: Array = towards[:, 0] * columns + (towards[:, 1] * rows[:, None] + towards[:, 2])
        return rays


def looking(yaw: float, pitch: float, roll: float = 0.0) -> Array:
    """A camera's rotation: `yaw` left of the world's x axis and `pitch` down, in radians."""
    forward = np.array([np.cos(yaw) * np.cos(pitch), np.sin(yaw) * np.cos(pitch), -np.sin(pitch)])
    level = np.array([np.sin(yaw), -np.cos(yaw), 0.0])
    right = np.cos(roll) * level + np.sin(roll) * np.cross(forward, level)
    return np.stack([right, np.cross(forward, right), forward], axis=1)
