"""The vines around the robot, in the odometry frame. Each sighting refines one of them."""

import math
import threading
from collections.abc import Callable

import numpy as np

from vine_seg_ros.core.arrays import Array
from vine_seg_ros.frames.camera_state import CameraState
from vine_seg_ros.frames.instances import Instances
from vine_seg_ros.frames.vines import Trunk
from vine_seg_ros.geometry.boxes import clip_boxes
from vine_seg_ros.geometry.poses import IDENTITY, rotate_covariance, transform_points
from vine_seg_ros.tracking.classes import are_vines
from vine_seg_ros.tracking.landmark import LEAST_SIGHTINGS, SAME_PLACE, Landmark, fuse
from vine_seg_ros.tracking.localisation import Located, locate
from vine_seg_ros.tracking.observation import Observation

REMEMBERED = 10.0  # metres around the camera
MOST_VINES = 300
TRIAL_FRAMES = 10  # after which a glimpse is forgotten
MOST_MISFITS = 4
SECOND_LOOKS = (0, 1, 2, 4, 8)  # sightings after which a vine may turn out to be a known one


class LandmarkMap:
    """One thread updates it, while another may ask what to expect."""

    def __init__(self, on_leaving: Callable[[Landmark], None] = lambda _: None) -> None:
        """`on_leaving` gets each vine that is forgotten."""
        self.vines: dict[int, Landmark] = {}
        self.aliases: dict[int, int] = {}  # ids that turned out to be of a known vine
        self.ended: tuple[int, ...] = ()  # ids whose box has gone over to something else
        self.distances: dict[int, float] = {}  # by id, in the newest frame
        self._on_leaving, self._lock = on_leaving, threading.Lock()
        self._frames, self._travelled = 0, 0.0
        self._place: list[float] | None = None

    def expect(self, camera_state: CameraState) -> dict[int, Array]:
        """By id, the box of each vine that should be in the frame."""
        with self._lock:
            vines = [each for each in self.vines.values() if each.outline is not None]
            outlines = np.array([each.outline for each in vines])
        if camera_state.robot_in_odom is None or not vines:
            return {}
        camera = camera_state.robot_in_odom @ camera_state.camera_in_robot
        seen = (outlines - camera[:3, 3]) @ camera[:3, :3]
        ahead = seen[..., 2].min(1) > 0.05
        seen[~ahead] = 1
        ends = camera_state.camera_model.project(seen.reshape(-1, 3)).reshape(-1, 2, 2)
        half = (
            np.array([each.width for each in vines])
            * camera_state.camera_model.focal[0]
            / seen[..., 2].sum(1)
        )
        middle = ends[..., 0].mean(1)
        boxes = np.array([middle - half, ends[:, 0, 1], middle + half, ends[:, 1, 1]]).T
        boxes = clip_boxes(boxes, camera_state.camera_model.shape)
        shown = ahead & (boxes[:, 2:] > boxes[:, :2]).all(1)
        return {vines[index].id: boxes[index] for index in shown.nonzero()[0].tolist()}

    def update(self, found: Instances, camera_state: CameraState) -> list[Trunk]:
        """Take a tracked frame in, and return its trunks of known position, in the target frame."""
        robot = IDENTITY if camera_state.robot_in_odom is None else camera_state.robot_in_odom
        camera = transform_points(robot, camera_state.camera_in_robot[:3, 3])
        located = locate(found, camera_state)
        with self._lock:
            if (
                camera_state.robot_in_odom is None
            ):  # nothing can be carried from one frame to the next
                self.vines, self.aliases = {}, {}
            self._advance(camera.tolist())
            trunks = []
            if shown := self._take_in(found, located, robot, camera):
                sighting = Observation(
                    found, located, camera_state, robot, [*shown], [*shown.values()]
                )
                sighting.note()
                trunks = sighting.trunks()
            if camera_state.robot_in_odom is None:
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
        if self._frames % TRIAL_FRAMES == 0 or len(self.vines) > MOST_VINES:
            by_age = sorted(self.vines.values(), key=lambda each: -each.last_frame)
            self._forget(
                [
                    each
                    for rank, each in enumerate(by_age)
                    if rank >= MOST_VINES
                    or math.dist(each.base, place) > REMEMBERED
                    or (
                        each.sightings < LEAST_SIGHTINGS
                        and self._frames - each.last_frame > TRIAL_FRAMES
                    )
                ]
            )

    def _forget(self, vines: list[Landmark]) -> None:
        for each in vines:
            self.vines.pop(each.id, None)
            self._on_leaving(each)
        kept = [pair for pair in self.aliases.items() if pair[1] in self.vines]
        self.aliases = dict(kept[-MOST_VINES:])

    def _take_in(
        self, found: Instances, located: Located, robot: Array, camera: Array
    ) -> dict[int, Landmark]:
        """By instance, the vines that this frame shows."""
        ids = [self.aliases.get(each, each) for each in found.ids]
        bases, noises = (
            transform_points(robot, located.bases),
            rotate_covariance(robot, located.covariances),
        )
        known = (located.known & are_vines(found)).tolist()  # so that a post never enters the map
        owners = dict[int, Landmark]()
        for index, number in enumerate(ids):
            vine = self.vines.get(number)
            count = vine.sightings if vine else 0
            if known[index] and count in SECOND_LOOKS and number not in self.ended:
                base, noise = bases[index], noises[index]
                if elder := self._standing_at(base, noise, number, count):
                    if elder.id in ids or elder in owners.values():
                        continue  # a second box on one trunk
                    self.vines.pop(number, None)
                    self.aliases, vine = {**self.aliases, number: elder.id}, elder
                elif not vine or (count < LEAST_SIGHTINGS and vine.misfits):
                    # A first glimpse, often of a sliver at the frame's edge, is not held to.
                    vine = self.vines[number] = Landmark(number, base, self._travelled)
            vouched = known[index] or (vine and self._frames - vine.last_frame <= TRIAL_FRAMES)
            if vine and vouched and vine not in owners.values():
                owners[index] = vine

        measured = [index for index in owners if known[index]]
        if measured:
            fits = fuse(
                [owners[each] for each in measured],
                bases[measured],
                noises[measured],
                self._travelled,
            )
            for index, fit in zip(measured, fits, strict=True):
                vine = owners[index]
                farther = not fit and math.dist(bases[index], camera) > math.dist(vine.base, camera)
                if fit:
                    vine.misfits = 0
                elif located.by_depth[index] or not farther:  # or else its base is only hidden
                    self._doubt(owners.pop(index))
        for index, vine in owners.items():
            vine.sightings, vine.last_frame = vine.sightings + 1, self._frames
            vine.scores += float(found.scores[index])
        return owners

    def _doubt(self, vine: Landmark) -> None:
        """Either it was placed wrongly, or its box is now another trunk's. Both end its id."""
        vine.misfits += 1
        if vine.misfits > MOST_MISFITS:
            self.ended = (*self.ended[-MOST_VINES // 10 :], vine.id)
            self._forget([vine])

    def _standing_at(self, base: Array, noise: Array, number: int, count: int) -> Landmark | None:
        """A vine in that place that has more sightings than `number`, or as many and is older."""
        elders = [v for v in self.vines.values() if (v.sightings, number) > (count, v.id)]
        if not elders:
            return None
        offsets = np.array([each.base for each in elders])[:, :2] - base[:2]
        spread = noise[:2, :2] * 4 + np.eye(2) * SAME_PLACE**2
        distances = (offsets @ np.linalg.inv(spread) * offsets).sum(1)
        return elders[int(distances.argmin())] if distances.min() < 1 else None
