"""Where cameras stand in a synthetic vineyard."""

import numpy as np

from vine_seg_ros.core.arrays import Shape
from vine_seg_ros.geometry.cameras import Camera, looking
from vine_seg_ros.simulation.vineyard import Vineyard

FIELD_OF_VIEW = np.radians(69)  # across, as a RealSense D435's colour camera


def robot_camera(shape: Shape, travelled: float, distance: float = 1.3) -> Camera:
    """A robot's side camera, which looks a little ahead at row 0, `distance` to its left."""
    focal = shape[1] / 2 / np.tan(FIELD_OF_VIEW / 2)
    position = np.array([travelled, -distance, 0.6])
    pitch = np.radians(6) * 1.3 / distance  # at the same part of a trunk, near or far
    return Camera(shape, focal, position, looking(np.radians(65), pitch))


def random_camera(rng: np.random.Generator, vineyard: Vineyard, shape: Shape) -> Camera:
    """A camera that a robot might carry: down the alley, at the row, or close up on an arm."""
    down_the_alley = rng.random() < 0.4
    if down_the_alley:
        distance, yaw = vineyard.row_spacing * rng.uniform(0.3, 0.7), rng.normal(0, 0.3)
    else:
        distance, yaw = rng.uniform(0.35, vineyard.row_spacing - 0.4), rng.normal(np.pi / 2, 0.45)
    height = rng.uniform(0.3, 1.2 if down_the_alley else 0.9)
    pitch = np.arctan2(height - 0.45, 6 if down_the_alley else distance) + rng.normal(0, 0.07)
    focal = max(shape) / 2 / np.tan(np.radians(rng.uniform(55, 95)) / 2)
    position = np.array([rng.uniform(0, 20), -distance, height])
    return Camera(shape, focal, position, looking(yaw, pitch, rng.normal(0, 0.04)))
