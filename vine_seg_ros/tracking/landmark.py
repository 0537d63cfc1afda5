"""One vine in the odometry frame, and the Kalman filter that estimates its base.

The state x is the base's position, with covariance P. An observation z measures it directly
(H = I), with covariance R. The vine stands still, but the odometry frame drifts, so the process
noise grows with the distance s that the camera has moved since the last update:

    predict     P ← P + s · ODOMETRY_DRIFT² · diag(1, 1, 0.1)
    innovation  y = z - x
    gate        d² = yᵀ (P + R)⁻¹ y, the squared Mahalanobis distance, must be under GATE,
                or else each component of y under MIN_SPACING / 2
    robustify   R ← R · max(d² / 3, 1), where 3 is the expected value of d²
    update      K = P (P + R)⁻¹;  x ← x + K y;  P ← (I - K) P
    bias        B ← (I - K) B + BIAS_FRACTION · K R

Consecutive observations share much of their error, so P alone would shrink too far. The bias
covariance B is a heuristic for that: an average of a part of R, with the weights that x gives to
the observations. It takes no part in the gain or the gate. Users are given P + B. As written, B is
symmetric only if K commutes with B and R.
"""

import math
from dataclasses import dataclass, field

import numpy as np

from vine_seg_ros.core.arrays import Array
from vine_seg_ros.tracking.track import TrackState

OBSERVATIONS_TO_CONFIRM = 3
MIN_SPACING = 0.2  # metres; no two vines stand closer
GATE = 16.0  # about the 99.9% quantile of χ² with three degrees of freedom
ODOMETRY_DRIFT = 0.02  # standard deviation in metres after 1 m; a random walk
BIAS_FRACTION = 0.5  # of an observation's variance, which the next observations repeat
_IDENTITY, _DRIFT_AXES = np.eye(3), np.diag([1.0, 1.0, 0.1])
_UNINFORMED = np.eye(3) * 1e4  # m²


@dataclass(eq=False)
class Landmark:
    """All that is known of one vine, in metres in the odometry frame. Only its map changes it."""

    id: int
    base: Array  # x
    travelled: float  # the length of the camera's path at the last update
    covariance: Array = field(default_factory=_UNINFORMED.copy)  # P
    bias_covariance: Array = field(default_factory=_UNINFORMED.copy)  # B
    state: TrackState = TrackState.TENTATIVE  # or CONFIRMED; the map keeps it while out of view
    observations: int = 0  # frames in which it was matched, with or without a measured position
    gate_failures: int = 0  # in a row
    last_frame: int = 0  # in which it was matched, as the map counts frames
    score_sum: float = 0.0
    box_ends: Array | None = None  # (2, 3): the middles of its last box's top and bottom edges
    box_width: float = 0.0
    diameter_sum: float = 0.0  # of weighted diameters
    diameter_weight: float = 0.0
    closest_distance: float = math.inf  # horizontal, from which it was seen
    closest_camera: Array = field(default_factory=lambda: np.zeros(3))  # its position then

    @property
    def diameter(self) -> float:
        """The weighted mean of its measured diameters; NaN until it has had a mask."""
        return self.diameter_sum / self.diameter_weight if self.diameter_weight else math.nan

    def mark_hit(self, frame: int, score: float) -> None:
        """Count a frame in which it was matched."""
        self.observations, self.last_frame = self.observations + 1, frame
        self.score_sum += score
        if self.observations >= OBSERVATIONS_TO_CONFIRM:
            self.state = TrackState.CONFIRMED


def kalman_update(
    landmarks: list[Landmark], observed: Array, noise: Array, travelled: float
) -> list[bool]:
    """Update n landmarks in place from z, `observed` (n, 3), and R, `noise` (n, 3, 3).

    Returns whether each observation passed the gate. One that fails changes nothing.
    """
    drift = np.array([travelled - each.travelled for each in landmarks]) * ODOMETRY_DRIFT**2
    prior = np.array([each.covariance for each in landmarks]) + drift[:, None, None] * _DRIFT_AXES
    bias = np.array([each.bias_covariance for each in landmarks])
    bases = np.array([each.base for each in landmarks])

    innovation = (observed - bases)[..., None]
    squared_mahalanobis = (innovation * np.linalg.solve(prior + noise, innovation)).sum((1, 2))
    passed = (squared_mahalanobis < GATE) | (np.abs(innovation).max((1, 2)) < MIN_SPACING / 2)
    noise = noise * np.maximum(squared_mahalanobis / 3, 1)[:, None, None]

    gain = prior @ np.linalg.inv(prior + noise)
    retained = _IDENTITY - gain
    bases, posterior = bases + (gain @ innovation)[..., 0], retained @ prior
    bias = retained @ bias + gain @ noise * BIAS_FRACTION
    for index in passed.nonzero()[0].tolist():
        landmark = landmarks[index]
        landmark.base, landmark.covariance = bases[index], posterior[index]
        landmark.bias_covariance, landmark.travelled = bias[index], travelled
    return list(passed)
