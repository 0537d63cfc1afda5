"""Cameras in a synthetic vineyard."""

from dataclasses import dataclass

import numpy as np

from vine_seg_ros.core.arrays import Array, Shape
from vine_seg_ros.geometry.camera_model import CameraModel
from vine_seg_ros.geometry.poses import optical_rotation
from vine_seg_ros.simulation.vineyard import Vineyard

FIELD_OF_VIEW = np.radians(69)  # horizontal, as a RealSense D435's colour camera


@dataclass(frozen=True, eq=False)
class PosedCamera:
    """A camera model without distortion, and the pose of its optical frame in the world."""

    model: CameraModel
    position: Array  # metres
    rotation: Array  # 3×3, from the optical frame to the world

    def to_optical(self, points: Array) -> Array:
        """The world's points (..., 3), in the optical frame."""
        optical: Array = (points - self.position) @ self.rotation
        return optical


def robot_camera(shape: Shape, travelled: float, distance: float = 1.3) -> PosedCamera:
    """A robot's side camera, `travelled` metres along row 0, which is `distance` to its left."""
    model = CameraModel.pinhole(shape, shape[1] / 2 / np.tan(FIELD_OF_VIEW / 2))
    position = np.array([travelled, -distance, 0.6])
    pitch = np.radians(6) * 1.3 / distance  # to aim at the same part of a trunk, near or far
    return PosedCamera(model, position, optical_rotation(np.radians(65), pitch))


def random_camera(rng: np.random.Generator, vineyard: Vineyard, shape: Shape) -> PosedCamera:
    """A camera that a robot might carry: down the alley, at the row, or close up on an arm."""
    down_the_alley = rng.random() < 0.4
    if down_the_alley:
        distance, yaw = vineyard.row_spacing * rng.uniform(0.3, 0.7), rng.normal(0, 0.3)
    else:
        distance, yaw = rng.uniform(0.35, vineyard.row_spacing - 0.4), rng.normal(np.pi / 2, 0.45)
    height = rng.uniform(0.3, 1.2 if down_the_alley else 0.9)
    pitch = np.arctan2(height - 0.45, 6 if down_the_alley else distance) + rng.normal(0, 0.07)
    model = CameraModel.pinhole(shape, max(shape) / 2 / np.tan(np.radians(rng.uniform(55, 95)) / 2))
    position = np.array([rng.uniform(0, 20), -distance, height])
    return PosedCamera(model, position, optical_rotation(yaw, pitch, rng.normal(0, 0.04)))
