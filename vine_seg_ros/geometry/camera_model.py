"""From pixels to rays and back. As for boxes, pixel i covers i to i + 1."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from vine_seg_ros.core.arrays import Array, Shape
from vine_seg_ros.core.errors import VineSegError

FISHEYE = "equidistant"
COEFFICIENTS = {"plumb_bob": (4, 5), "rational_polynomial": (8, 12, 14), FISHEYE: (4,)}
# OpenCV's default of five rounds leaves a wide lens's corners many pixels off.
ROUNDS = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 50, 1e-6)
_undistort = getattr(cv2, "undistortPointsIter", cv2.undistortPoints)  # one function since 5.0
_PLAIN, _STILL = np.eye(3), np.zeros(3)


@dataclass(frozen=True, eq=False)
class CameraModel:
    """A calibrated camera, in whose optical frame x is right, y down and z forward."""

    shape: Shape
    focal: Array  # x and y, in pixels
    principal_point: Array
    distortion: Array
    distortion_model: str = "plumb_bob"

    def __post_init__(self) -> None:
        numbers = np.concatenate([self.focal, self.principal_point, self.distortion])
        if not (np.isfinite(numbers).all() and self.focal.min() > 0):
            raise VineSegError("the camera is not calibrated")
        allowed = COEFFICIENTS.get(self.distortion_model, ())
        if self.is_distorted and len(self.distortion) not in allowed:
            raise VineSegError(
                f"the distortion model {self.distortion_model!r} with {len(self.distortion)} "
                "coefficients is not supported; rectify the image"
            )

    @cached_property
    def is_distorted(self) -> bool:
        """Whether it is anything but a pinhole."""
        return bool(self.distortion.any()) or (
            self.distortion_model == FISHEYE and len(self.distortion) > 0
        )

    def rays(self, pixels: Array) -> Array:
        """The directions (..., 3) of pixels (..., 2), scaled to a depth of 1."""
        rays = np.ones((*pixels.shape[:-1], 3))
        flat = (pixels - self.principal_point) / self.focal
        if self.is_distorted and flat.size:
            listed = flat.reshape(-1, 1, 2)
            flat = (
                cv2.fisheye.undistortPoints(listed, _PLAIN, self.distortion)
                if self.distortion_model == FISHEYE
                else _undistort(listed, _PLAIN, self.distortion, R=None, P=None, criteria=ROUNDS)
            ).reshape(flat.shape)
        rays[..., :2] = flat
        return rays

    def project(self, points: Array) -> Array:
        """Where points (n, 3) in front of the camera appear."""
        flat: Array = points[:, :2] / points[:, 2:]
        if self.is_distorted and len(points):
            # Far outside the frame, a distortion polynomial folds back into it.
            flat = flat / np.maximum(np.linalg.norm(flat, axis=1, keepdims=True) / self._reach, 1)
            listed = np.column_stack([flat, np.ones(len(flat))])[:, None]
            project = (
                cv2.fisheye.projectPoints if self.distortion_model == FISHEYE else cv2.projectPoints
            )
            flat = project(listed, _STILL, _STILL, _PLAIN, self.distortion)[0].reshape(-1, 2)
        pixels: Array = flat * self.focal + self.principal_point
        return pixels

    @cached_property
    def _reach(self) -> float:
        corners = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]) * self.shape[::-1]
        return float(np.linalg.norm(self.rays(corners)[:, :2], axis=1).max())
