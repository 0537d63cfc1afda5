"""Rigid transforms, as 4×4 matrices that take points from a child frame into its parent."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from vine_seg_ros.core.arrays import Array

Pose = Array
IDENTITY: Pose = np.eye(4)


def pose_at(position: Array, rotation: Array = IDENTITY[:3, :3]) -> Pose:
    """The pose with a position and a 3×3 rotation."""
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = rotation, position
    return pose


def pose_of(position: Sequence[float], quaternion: Sequence[float]) -> Pose:
    """The pose with a position and a quaternion x, y, z, w, which need not be normalised."""
    x, y, z, w = quaternion
    s = 2 / (x * x + y * y + z * z + w * w)
    return np.array(
        [
            [1 - s * (y * y + z * z), s * (x * y - z * w), s * (x * z + y * w), position[0]],
            [s * (x * y + z * w), 1 - s * (x * x + z * z), s * (y * z - x * w), position[1]],
            [s * (x * z - y * w), s * (y * z + x * w), 1 - s * (x * x + y * y), position[2]],
            [0.0, 0.0, 0.0, 1.0],
        ]
    )


def optical_rotation(yaw: float, pitch: float, roll: float = 0.0) -> Array:
    """The 3×3 rotation of an optical frame that points `yaw` left of x and `pitch` down.

    Angles are in radians, and z is up in the parent frame.
    """
    forward = np.array([np.cos(yaw) * np.cos(pitch), np.sin(yaw) * np.cos(pitch), -np.sin(pitch)])
    level = np.array([np.sin(yaw), -np.cos(yaw), 0.0])
    right = np.cos(roll) * level + np.sin(roll) * np.cross(forward, level)
    return np.stack([right, np.cross(forward, right), forward], axis=1)


def quaternion_of(pose: Pose) -> Array:
    """The pose's rotation as a unit quaternion x, y, z, w."""
    axis_angle = cv2.Rodrigues(np.ascontiguousarray(pose[:3, :3]))[0].ravel()
    angle = np.linalg.norm(axis_angle)
    return np.append(axis_angle * np.sinc(angle / (2 * np.pi)) / 2, np.cos(angle / 2))


def slerp(first: Sequence[float], second: Sequence[float], fraction: float) -> list[float]:
    """The rotation at `fraction` of the shorter arc between two unit quaternions."""
    dot = sum(a * b for a, b in zip(first, second, strict=True))
    angle = max(math.acos(min(abs(dot), 1.0)), 1e-6)
    early, late = (math.sin(each * angle) / math.sin(angle) for each in (1 - fraction, fraction))
    late *= math.copysign(1, dot)
    return [early * a + late * b for a, b in zip(first, second, strict=True)]


def transform_points(pose: Pose, points: Array) -> Array:
    """Transform points (..., 3) from the child frame into the parent."""
    result: Array = points @ pose[:3, :3].T + pose[:3, 3]
    return result


def rotate_covariance(pose: Pose, covariances: Array) -> Array:
    """Rotate covariances (..., 3, 3) from the child frame into the parent: R C Rᵀ."""
    result: Array = pose[:3, :3] @ covariances @ pose[:3, :3].T
    return result
