"""The vines around the robot, in the odometry frame. Each sighting refines one of them."""

import math
import threading
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from vine_seg_ros.core.arrays import Array
from vine_seg_ros.core.boxes import clip_boxes
from vine_seg_ros.core.instances import Instances
from vine_seg_ros.core.outlook import Outlook
from vine_seg_ros.core.poses import IDENTITY, moved, turned
from vine_seg_ros.core.vines import Trunk
from vine_seg_ros.perception.locating import HIDDEN, Located, locate

REMEMBERED = 10.0  # metres around the camera
MOST_VINES = 300
ESTABLISHED = 3  # sightings
PATIENCE = 10  # frames, for a vine to become established
SAME_PLACE = 0.2  # metres; no two vines stand closer
GATE = 16.0  # squared deviations, beyond which a sighting is of something else
DRIFT = 0.02  # metres of deviation, for each root of a metre that the robot moves
LASTING = 0.5  # the share of a sighting's variance that the next ones repeat


@dataclass(eq=False)
class Sighted:
    """All that is known of one vine."""

    id: int
    base: Array
    covariance: Array
    lasting: Array  # the covariance that more sightings do not average away
    travelled: float  # by the robot, at the last sighting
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


class Survey:
    """One thread updates it, while another may ask what to expect."""

    def __init__(self, on_leaving: Callable[[Sighted], None] = lambda _: None) -> None:
        """`on_leaving` gets each vine that is forgotten."""
        self.vines: dict[int, Sighted] = {}
        self.aliases: dict[int, int] = {}  # ids that turned out to be of a known vine
        self.distances: dict[int, float] = {}  # by id, in the newest frame
        self._on_leaving, self._lock = on_leaving, threading.Lock()
        self._frames, self._travelled = 0, 0.0
        self._place: list[float] | None = None

    def expect(self, outlook: Outlook) -> dict[int, Array]:
        """By id, the box of each vine that should be in the frame."""
        with self._lock:
            vines = [each for each in self.vines.values() if each.outline is not None]
            outlines = np.array([each.outline for each in vines])
        if outlook.odometry is None or not vines:
            return {}
        camera = outlook.odometry @ outlook.mount
        seen = (outlines - camera[:3, 3]) @ camera[:3, :3]
        ahead = seen[..., 2].min(1) > 0.05
        seen[~ahead] = 1
        ends = outlook.lens.pixels(seen.reshape(-1, 3)).reshape(-1, 2, 2)
        half = (
            np.array([each.width for each in vines]) * outlook.lens.focal[0] / seen[..., 2].sum(1)
        )
        middle = ends[..., 0].mean(1)
        boxes = np.array([middle - half, ends[:, 0, 1], middle + half, ends[:, 1, 1]]).T
        boxes = clip_boxes(boxes, outlook.lens.shape)
        shown = ahead & (boxes[:, 2:] > boxes[:, :2]).all(1)
        return {vines[index].id: boxes[index] for index in shown.nonzero()[0].tolist()}

    def update(self, found: Instances, outlook: Outlook) -> list[Trunk]:
        """Take a tracked frame in, and return its trunks of known position, in the target frame."""
        robot = IDENTITY if outlook.odometry is None else outlook.odometry
        camera = moved(robot, outlook.mount[:3, 3])
        located = locate(found, outlook)
        with self._lock:
            if outlook.odometry is None:  # nothing can be carried from one frame to the next
                self.vines, self.aliases = {}, {}
            self._advance(camera.tolist())
            sighted = self._take_in(found, located, robot)
            trunks = _described(sighted, found, located, outlook, robot, camera)
            if outlook.odometry is None:
                self.vines = {}
        self.distances = {each.id: each.distance for each in trunks}
        return trunks

    def leave(self) -> None:
        """Forget every vine."""
        with self._lock:
            self._forget(list(self.vines.values()))

    def _advance(self, place: list[float]) -> None:
        self._travelled += math.dist(place, self._place or place)
        self._frames, self._place = self._frames + 1, place
        if self._frames % PATIENCE == 0 or len(self.vines) > MOST_VINES:
            by_age = sorted(self.vines.values(), key=lambda each: -each.last_frame)
            self._forget(
                [
                    each
                    for rank, each in enumerate(by_age)
                    if rank >= MOST_VINES
                    or math.dist(each.base, place) > REMEMBERED
                    or (each.sightings < ESTABLISHED and self._frames - each.last_frame > PATIENCE)
                ]
            )

    def _forget(self, vines: list[Sighted]) -> None:
        for each in vines:
            self._on_leaving(self.vines.pop(each.id))
        kept = [pair for pair in self.aliases.items() if pair[1] in self.vines]
        self.aliases = dict(kept[-MOST_VINES:])

    def _take_in(self, found: Instances, located: Located, robot: Array) -> dict[int, Sighted]:
        """By instance, the vines that this frame shows."""
        ids = [self.aliases.get(each, each) for each in found.ids]
        bases, noises = moved(robot, located.bases), turned(robot, located.covariances)
        known, owners = located.known.tolist(), dict[int, Sighted]()
        for index, number in enumerate(ids):
            vine = self.vines.get(number)
            if known[index] and (not vine or vine.sightings < ESTABLISHED):
                if elder := self._standing_at(bases[index], noises[index], number):
                    if elder.id in ids or elder in owners.values():
                        continue  # a second box on one trunk
                    self.vines.pop(number, None)
                    self.aliases, vine = {**self.aliases, number: elder.id}, elder
                elif not vine:
                    start = bases[index], _IGNORANCE, _IGNORANCE, self._travelled
                    vine = self.vines[number] = Sighted(number, *start)
            if vine and vine not in owners.values():
                owners[index] = vine

        measured = [index for index in owners if known[index]]
        if measured:
            fits = self._fuse(
                [owners[each] for each in measured], bases[measured], noises[measured]
            )
            for index, fit in zip(measured, fits, strict=True):
                if not fit:
                    del owners[index]
        for index, vine in owners.items():
            vine.sightings, vine.last_frame = vine.sightings + 1, self._frames
            vine.scores += float(found.scores[index])
        return owners

    def _standing_at(self, base: Array, noise: Array, other_than: int) -> Sighted | None:
        elders = [v for v in self.vines.values() if v.id < other_than and v.sightings > 1]
        if not elders:
            return None
        offsets = np.array([each.base for each in elders])[:, :2] - base[:2]
        spread = noise[:2, :2] * 4 + np.eye(2) * SAME_PLACE**2
        distances = (offsets @ np.linalg.inv(spread) * offsets).sum(1)
        return elders[int(distances.argmin())] if distances.min() < 1 else None

    def _fuse(self, vines: list[Sighted], bases: Array, noises: Array) -> list[bool]:
        """A Kalman filter's step for each. Returns whether the sighting was of that vine."""
        drift = np.array([self._travelled - each.travelled for each in vines]) * DRIFT**2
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
            vine.travelled = self._travelled
        return list(fits)


_EYE, _LEVEL, _IGNORANCE = np.eye(3), np.diag([1.0, 1.0, 0.1]), np.eye(3) * 1e4


def _described(
    sighted: dict[int, Sighted],
    found: Instances,
    located: Located,
    outlook: Outlook,
    robot: Array,
    camera: Array,
) -> list[Trunk]:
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
