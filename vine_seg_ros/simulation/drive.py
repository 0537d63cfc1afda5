"""A robot's drive along row 0: its images, depth and odometry, with the ground truth."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np

from vine_seg_ros.core.arrays import Array
from vine_seg_ros.geometry.poses import Pose, pose_at
from vine_seg_ros.simulation.renderer import Rendering, render
from vine_seg_ros.simulation.viewpoints import PosedCamera
from vine_seg_ros.simulation.vineyard import Vineyard

DEPTH_RANGE = (0.2, 20.0)  # metres; outside it, depth is unknown
HOLES = 0.1  # the fraction of pixels without depth, in patches

# Standard deviations
DEPTH_NOISE = 0.004  # metres at 1 m, growing with the square, as a RealSense D435's
BLEED = 1 / 400  # of the image's width: the blur that mixes near and far at an edge
SCALE_ERROR = 0.02  # relative, of the odometry's distances
HEADING_ERROR = np.radians(0.1)  # of the odometry, for each metre: a bias, and a random walk
WOBBLE = np.radians(0.3)  # of the camera's tilt on rough ground, which no sensor reports


@dataclass(frozen=True, eq=False)
class DriveFrame:
    """One frame of a drive."""

    rendering: Rendering
    depth_mm: Array  # uint16, 0 where it is unknown
    odometry: Pose  # the robot in the odometry frame
    world_in_odom: Pose  # the odometry's drift so far


def mount_of(camera: PosedCamera) -> Pose:
    """The camera's pose on the robot, whose origin is on the ground below it."""
    return pose_at(camera.position * (0, 0, 1), camera.rotation)


def drive(vineyard: Vineyard, start: PosedCamera, step: float, noisy: bool) -> Iterator[DriveFrame]:
    """Endless frames, `step` metres apart. With `noisy`, depth, odometry and tilt have errors."""
    rng = np.random.default_rng([vineyard.seed, 1])
    scale, heading_bias = rng.normal((1, 0), (SCALE_ERROR * noisy, HEADING_ERROR * noisy))
    true = odometry = pose_at(start.position * (1, 1, 0))
    tilt = np.zeros(3)
    while True:
        tilt = 0.9 * tilt + rng.normal(0, WOBBLE * noisy * (1 - 0.9**2) ** 0.5, 3) * (1, 1, 0)
        pose = true @ mount_of(start)
        camera = replace(start, position=pose[:3, 3], rotation=_rotation(tilt) @ pose[:3, :3])
        rendering = render(vineyard, camera)
        depth = _with_stereo_errors(rng, rendering.depth) if noisy else rendering.depth
        known = (depth > DEPTH_RANGE[0]) & (depth < DEPTH_RANGE[1])
        depth_mm = np.where(known, depth * 1000 + 0.5, 0).astype(np.uint16)
        yield DriveFrame(rendering, depth_mm, odometry, odometry @ np.linalg.inv(true))

        true = true @ pose_at(np.array([step, 0, 0]))
        yaw = heading_bias * step + rng.normal(0, HEADING_ERROR * noisy * step**0.5)
        odometry = odometry @ pose_at(
            np.array([step * scale, 0, 0]), _rotation(np.array([0, 0, yaw]))
        )


def _rotation(axis_angle: Array) -> Array:
    return cv2.Rodrigues(axis_angle)[0]


def _with_stereo_errors(rng: np.random.Generator, depth: Array) -> Array:
    """Depth with a stereo camera's blurred edges, disparity noise and holes."""

    def blotches(side: int) -> Array:
        cells = rng.standard_normal(
            (len(depth) // side + 2, depth.shape[1] // side + 2), np.float32
        )
        enlarged = cv2.resize(cells, depth.shape[::-1])
        return np.asarray(enlarged / enlarged.std())

    disparity = cv2.GaussianBlur(1 / depth, (0, 0), BLEED * depth.shape[1])
    disparity = disparity + DEPTH_NOISE * blotches(6)
    gaps = blotches(16)
    return np.where(gaps > np.quantile(gaps[::8, ::8], HOLES), 1 / np.maximum(disparity, 1e-3), 0)
