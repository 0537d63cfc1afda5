"""One vine in the odometry frame, and how a sighting refines it."""

import math
from dataclasses import dataclass, field

import numpy as np

from vine_seg_ros.core.arrays import Array
from vine_seg_ros.core.instances import Instances
from vine_seg_ros.core.outlook import Outlook
from vine_seg_ros.core.poses import IDENTITY, moved, turned
from vine_seg_ros.core.vines import Trunk
from vine_seg_ros.perception.locating import HIDDEN, Located

ESTABLISHED = 3  # sightings
SAME_PLACE = 0.2  # metres; no two vines stand closer
GATE = 16.0  # squared deviations, beyond which a sighting is of something else
DRIFT = 0.02  # metres of deviation, for each root of a metre that the robot moves
LASTING = 0.5  # the share of a sighting's variance that the next ones repeat
_EYE, _LEVEL, _IGNORANCE = np.eye(3), np.diag([1.0, 1.0, 0.1]), np.eye(3) * 1e4


@dataclass(eq=False)
class Sighted:
    """All that is known of one vine."""

    id: int
    base: Array
    travelled: float  # by the robot, at the last sighting
    covariance: Array = field(default_factory=_IGNORANCE.copy)
    lasting: Array = field(default_factory=_IGNORANCE.copy)  # what no more sightings average away
    outline: Array | None = None  # the top and the bottom of its last box, in space
    width: float = 0.0  # of that box, in metres
    height: float = 0.0
    diameter_sum: float = 0.0
    diameter_weight: float = 0.0
    sightings: int = 0
    scores: float = 0.0  # their sum
    closest: float = math.inf  # of the distances from which it was seen
    seen_from: Array = field(default_factory=lambda: np.zeros(3))  # at that distance
    last_frame: int = 0

    @property
    def diameter(self) -> float:
        """NaN until it has had a mask."""
        return self.diameter_sum / self.diameter_weight if self.diameter_weight else math.nan


def fuse(vines: list[Sighted], bases: Array, noises: Array, travelled: float) -> list[bool]:
    """A Kalman filter's step for each. Returns whether the sighting was of that vine."""
    drift = np.array([travelled - each.travelled for each in vines]) * DRIFT**2
    prior = np.array([each.covariance for each in vines]) + drift[:, None, None] * _LEVEL
    lasting = np.array([each.lasting for each in vines])
    before = np.array([each.base for each in vines])
    surprise = (bases - before)[..., None]
    misfit = (surprise * np.linalg.solve(prior + noises, surprise)).sum((1, 2))
    fits = (misfit < GATE) | (np.abs(surprise).max((1, 2)) < SAME_PLACE / 2)
    noises = noises * np.maximum(misfit / 3, 1)[:, None, None]  # outliers pull less
    gain = prior @ np.linalg.inv(prior + noises)
    rest = _EYE - gain
    after, posterior = before + (gain @ surprise)[..., 0], rest @ prior
    lasting = rest @ lasting + gain @ noises * LASTING
    for index in fits.nonzero()[0].tolist():
        vine = vines[index]
        vine.base, vine.covariance, vine.lasting = (
            after[index],
            posterior[index],
            lasting[index],
        )
        vine.travelled = travelled
    return list(fits)


def described(
    sighted: dict[int, Sighted],
    found: Instances,
    located: Located,
    outlook: Outlook,
    robot: Array,
    camera: Array,
) -> list[Trunk]:
    """The vines of one frame, by instance, as trunks in the target frame. Each notes its box."""
    if not sighted:
        return []
    rows, vines = list(sighted), list(sighted.values())
    bases = np.array([each.base for each in vines])
    distances = np.hypot(*(bases - camera)[:, :2].T)
    at_vine = camera + located.rays[rows] @ robot[:3, :3].T * distances[:, None, None]
    lines = np.where(
        located.by_depth[rows, None, None], moved(robot, located.centre_lines[rows]), at_vine
    )
    boxes = found.boxes[rows]
    ends = np.empty((len(rows), 2, 2))
    ends[..., 0], ends[..., 1] = (boxes[:, :1] + boxes[:, 2:3]) / 2, boxes[:, 1::2]
    rays = outlook.lens.rays(ends) @ (robot @ outlook.mount)[:3, :3].T
    depths = distances[:, None] / np.hypot(rays[..., 0], rays[..., 1])
    outlines = camera + rays * depths[..., None]
    widths = (boxes[:, 2] - boxes[:, 0]) * depths.mean(1) / outlook.lens.focal[0]
    heights = lines[:, (0, -1), 2] - bases[:, 2:]
    onward = (
        IDENTITY if outlook.target is outlook.odometry else outlook.target @ np.linalg.inv(robot)
    )
    covariances = turned(onward, np.array([each.covariance + each.lasting for each in vines]))
    bases, lines = moved(onward, bases), moved(onward, lines)
    trunks = []
    for place, (index, vine) in enumerate(sighted.items()):
        top, bottom = heights[place].tolist()
        vine.outline, vine.width = outlines[place], widths[place]
        vine.height = max(top, 0.0)
        if distances[place] < vine.closest:
            vine.closest, vine.seen_from = distances[place], camera
        if located.known[index] and (weight := located.diameter_weights[index]) > 0:
            vine.diameter_sum += weight * located.diameters[index]
            vine.diameter_weight += weight
        flag = "outside" if located.outside[index] else "hidden" if bottom > HIDDEN else ""
        trunks.append(
            Trunk(
                vine.id,
                bases[place],
                vine.diameter,
                index,
                covariances[place],
                vine.height,
                float(distances[place]),
                lines[place],
                flag,
            )
        )
    return trunks
