"""The one camera model: from image coordinates to rays, and back.

Image coordinates are those of boxes everywhere in this package: (0, 0) is the image's top left
corner, and pixel i covers i to i + 1, so that its centre is at i + 0.5. ROS and OpenCV put that
centre at i, so a principal point gains `PIXEL_CENTRE` when it is read from a CameraInfo, and loses
it again in `CameraModel.matrix`.
"""

from dataclasses import dataclass, field
from functools import cached_property

import cv2
import numpy as np

from vine_seg_ros.core.arrays import Array, Shape
from vine_seg_ros.core.errors import VineSegError

PIXEL_CENTRE = 0.5  # a pixel's index plus this is the image coordinate of its centre
FISHEYE = "equidistant"
COEFFICIENT_COUNTS = {"plumb_bob": (4, 5), "rational_polynomial": (8, 12, 14), FISHEYE: (4,)}
# OpenCV's default of five iterations leaves a wide lens's corners many pixels off.
_CRITERIA = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 50, 1e-6)
_undistort = getattr(cv2, "undistortPointsIter", cv2.undistortPoints)  # one function since 5.0
_UNIT_K, _ZERO = np.eye(3), np.zeros(3)


@dataclass(frozen=True, eq=False)
class CameraModel:
    """A camera's intrinsics and distortion. In its optical frame x is right, y down, z forward."""

    shape: Shape
    focal: Array  # fx, fy in pixels
    principal_point: Array  # x, y in image coordinates
    distortion: Array = field(default_factory=lambda: np.zeros(0))  # as CameraInfo's `d`
    distortion_model: str = "plumb_bob"

    def __post_init__(self) -> None:
        numbers = np.concatenate([self.focal, self.principal_point, self.distortion])
        if not (np.isfinite(numbers).all() and self.focal.min() > 0):
            raise VineSegError("the camera is not calibrated")
        allowed = COEFFICIENT_COUNTS.get(self.distortion_model, ())
        if self.is_distorted and len(self.distortion) not in allowed:
            raise VineSegError(
                f"the distortion model {self.distortion_model!r} with {len(self.distortion)} "
                "coefficients is not supported; rectify the image"
            )

    @classmethod
    def pinhole(cls, shape: Shape, focal: float) -> "CameraModel":
        """An ideal camera with square pixels, whose principal point is the image's centre."""
        return cls(shape, np.full(2, focal, float), np.array(shape[::-1]) / 2)

    @property
    def matrix(self) -> Array:
        """The 3×3 matrix K as ROS and OpenCV have it, in which whole numbers are pixel centres."""
        (fx, fy), (cx, cy) = self.focal, self.principal_point - PIXEL_CENTRE
        return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])

    @cached_property
    def is_distorted(self) -> bool:
        """Whether it is anything but a pinhole. A fisheye is, even if its coefficients are 0."""
        fisheye = self.distortion_model == FISHEYE and len(self.distortion) > 0
        return fisheye or bool(self.distortion.any())

    def rays(self, pixels: Array) -> Array:
        """The optical frame's points (..., 3) at z = 1 that image coordinates (..., 2) show."""
        rays = np.ones((*pixels.shape[:-1], 3))
        normalised = (pixels - self.principal_point) / self.focal
        if self.is_distorted and normalised.size:
            points = normalised.reshape(-1, 1, 2)
            normalised = (
                cv2.fisheye.undistortPoints(points, _UNIT_K, self.distortion)
                if self.distortion_model == FISHEYE
                else _undistort(
                    points, _UNIT_K, self.distortion, R=None, P=None, criteria=_CRITERIA
                )
            ).reshape(normalised.shape)
        rays[..., :2] = normalised
        return rays

    def project(self, points: Array) -> Array:
        """The image coordinates (..., 2) of the optical frame's points (..., 3) with z > 0."""
        normalised: Array = points[..., :2] / points[..., 2:]
        if self.is_distorted and points.size:
            flat = normalised.reshape(-1, 2)
            # Far outside the image, a distortion polynomial folds back into it.
            radii = np.linalg.norm(flat, axis=1, keepdims=True)
            flat = flat / np.maximum(radii / self._corner_radius, 1)
            rays = np.column_stack([flat, np.ones(len(flat))])[:, None]
            fisheye = self.distortion_model == FISHEYE
            distort = cv2.fisheye.projectPoints if fisheye else cv2.projectPoints
            distorted = distort(rays, _ZERO, _ZERO, _UNIT_K, self.distortion)[0]
            normalised = distorted.reshape(normalised.shape)
        pixels: Array = normalised * self.focal + self.principal_point
        return pixels

    @cached_property
    def _corner_radius(self) -> float:
        """The farthest corner's distance from the optical axis, at z = 1."""
        corners = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]) * self.shape[::-1]
        return float(np.linalg.norm(self.rays(corners)[:, :2], axis=1).max())
