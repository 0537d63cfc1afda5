"""A robot's way along row 0: what its sensors report, perfect or flawed, and what is true."""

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
DEPTH_NOISE = 0.004  # metres at 1 m, growing with the square, as a RealSense D435's
HOLES = 0.1  # of the pixels, in patches
BLEED = 1 / 400  # of the width: the deviation over which near and far mix at an edge
SCALE_ERROR = 0.02  # deviation, of the wheels' circumference
VEER = np.radians(0.1)  # deviation, a metre
WOBBLE = np.radians(0.3)  # deviation of the camera's tilt on rough ground, which no sensor reports


@dataclass(frozen=True, eq=False)
class Moment:
    """One frame of a drive."""

    view: Rendering
    millimetres: Array  # the depth image
    odometry: Pose  # of the robot, as it believes
    drift: Pose  # of the true world, in the odometry frame


def mount_of(camera: PosedCamera) -> Pose:
    """The robot's origin is on the ground below its camera."""
    return pose_at(camera.position * (0, 0, 1), camera.rotation)


def drive(vineyard: Vineyard, start: PosedCamera, step: float, noisy: bool) -> Iterator[Moment]:
    """Without end, `step` metres a frame."""
    rng = np.random.default_rng([vineyard.seed, 1])
    scale, veer = rng.normal((1, 0), (SCALE_ERROR * noisy, VEER * noisy))
    true = believed = pose_at(start.position * (1, 1, 0))
    tilt = np.zeros(3)
    while True:
        tilt = 0.9 * tilt + rng.normal(0, WOBBLE * noisy * (1 - 0.9**2) ** 0.5, 3) * (1, 1, 0)
        place = true @ mount_of(start)
        camera = replace(start, position=place[:3, 3], rotation=_rotation(tilt) @ place[:3, :3])
        view = render(vineyard, camera)
        depth = _as_stereo_sees(rng, view.depth) if noisy else view.depth
        known = (depth > DEPTH_RANGE[0]) & (depth < DEPTH_RANGE[1])
        millimetres = np.where(known, depth * 1000 + 0.5, 0).astype(np.uint16)
        yield Moment(view, millimetres, believed, believed @ np.linalg.inv(true))

        true = true @ pose_at(np.array([step, 0, 0]))
        turn = veer * step + rng.normal(0, VEER * noisy * step**0.5)
        believed = believed @ pose_at(
            np.array([step * scale, 0, 0]), _rotation(np.array([0, 0, turn]))
        )


def _rotation(turn: Array) -> Array:
    return cv2.Rodrigues(turn)[0]


def _as_stereo_sees(rng: np.random.Generator, depth: Array) -> Array:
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
