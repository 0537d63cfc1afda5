"""The vines around the robot as landmarks: when one is created, merged, updated and removed."""

import math
from collections.abc import Callable, Iterable

import numpy as np

from vine_seg_ros.core.arrays import Array
from vine_seg_ros.frames.camera_state import CameraState
from vine_seg_ros.frames.instances import Instances
from vine_seg_ros.frames.vines import Trunk
from vine_seg_ros.geometry.poses import IDENTITY, Pose, rotate_covariance, transform_points
from vine_seg_ros.tracking.classes import are_vines
from vine_seg_ros.tracking.landmark import MIN_SPACING, Landmark, kalman_update
from vine_seg_ros.tracking.localisation import Observations, observe
from vine_seg_ros.tracking.map_snapshot import MapSnapshot
from vine_seg_ros.tracking.matched_frame import MatchedFrame
from vine_seg_ros.tracking.track import TrackState

RADIUS = 10.0  # metres around the camera, beyond which a landmark is removed
MAX_LANDMARKS = 300
MAX_REJECTED = 30  # ids that are remembered
RECENT_FRAMES = 10  # a tentative landmark that is missed for longer is removed
MAX_GATE_FAILURES = 4  # in a row
DUPLICATE_CHECKS = (0, 1, 2, 4, 8)  # counts of observations at which a landmark may be merged


class LandmarkMap:
    """Landmarks in the odometry frame, by the ids of their boxes. It is for one thread only."""

    def __init__(self, on_removed: Callable[[Landmark], None]) -> None:
        """`on_removed` gets each landmark that leaves the map, unless it was merged."""
        self._landmarks: dict[int, Landmark] = {}
        self._aliases: dict[int, int] = {}  # from a duplicate's id to that of the older landmark
        self._rejected: tuple[int, ...] = ()  # ids that failed the gate too often
        self._on_removed = on_removed
        self._frame, self._travelled = 0, 0.0  # frames taken in; metres that the camera has moved
        self._camera_position: list[float] | None = None

    def update(self, found: Instances, camera_state: CameraState) -> list[Trunk]:
        """Take in a frame's instances with ids, and return its trunks of known position."""
        odometry = camera_state.robot_in_odom
        robot = IDENTITY if odometry is None else odometry
        camera_position = transform_points(robot, camera_state.camera_in_robot[:3, 3])
        observations = observe(found, camera_state)
        if odometry is None:  # nothing can be carried from one frame to the next
            self._landmarks, self._aliases = {}, {}
        self._advance(camera_position.tolist())

        trunks = []
        if matches := self._fuse(found, observations, robot, camera_position):
            matched = MatchedFrame(
                found, observations, camera_state, robot, [*matches], [*matches.values()]
            )
            matched.update_shapes()
            trunks = matched.trunks()
        if odometry is None:
            self._landmarks = {}
        return trunks

    def snapshot(self, trunks: Iterable[Trunk]) -> MapSnapshot:
        """A copy for other threads, with the distances of the newest frame's trunks."""
        landmarks = [each for each in self._landmarks.values() if each.box_ends is not None]
        return MapSnapshot(
            ids=tuple(each.id for each in landmarks),
            box_ends=np.array([each.box_ends for each in landmarks]),
            box_widths=np.array([each.box_width for each in landmarks]),
            aliases=dict(self._aliases),
            rejected=self._rejected,
            distances={each.id: each.distance for each in trunks},
        )

    def clear(self) -> None:
        """Remove every landmark."""
        self._remove(list(self._landmarks.values()))

    def _advance(self, camera_position: list[float]) -> None:
        """Count a frame and the camera's motion, and now and then prune the map."""
        self._travelled += math.dist(camera_position, self._camera_position or camera_position)
        self._frame, self._camera_position = self._frame + 1, camera_position
        if self._frame % RECENT_FRAMES == 0 or len(self._landmarks) > MAX_LANDMARKS:
            newest_first = sorted(self._landmarks.values(), key=lambda each: -each.last_frame)
            self._remove(
                [
                    each
                    for rank, each in enumerate(newest_first)
                    if rank >= MAX_LANDMARKS
                    or math.dist(each.base, camera_position) > RADIUS
                    or (each.state is TrackState.TENTATIVE and not self._is_recent(each))
                ]
            )

    def _is_recent(self, landmark: Landmark) -> bool:
        return self._frame - landmark.last_frame <= RECENT_FRAMES

    def _remove(self, landmarks: list[Landmark]) -> None:
        for each in landmarks:
            self._landmarks.pop(each.id, None)
            self._on_removed(each)
        kept = [(old, new) for old, new in self._aliases.items() if new in self._landmarks]
        self._aliases = dict(kept[-MAX_LANDMARKS:])

    def _fuse(
        self, found: Instances, observations: Observations, robot: Pose, camera_position: Array
    ) -> dict[int, Landmark]:
        """Update the landmarks that the frame shows, and return them by their instance's index."""
        bases = transform_points(robot, observations.bases)
        noises = rotate_covariance(robot, observations.covariances)
        valid = (observations.valid & are_vines(found)).tolist()  # a post never enters the map
        matches = self._match(found.ids, valid, bases, noises)

        if measured := [index for index in matches if valid[index]]:
            landmarks = [matches[index] for index in measured]
            gated = kalman_update(landmarks, bases[measured], noises[measured], self._travelled)
            for index, landmark, passed in zip(measured, landmarks, gated, strict=True):
                if passed:
                    landmark.gate_failures = 0
                    continue
                # On the ground plane, a trunk whose foot is hidden seems too far. That is excused.
                observed = math.dist(bases[index], camera_position)
                farther = observed > math.dist(landmark.base, camera_position)
                if observations.from_depth[index] or not farther:
                    self._count_gate_failure(matches.pop(index))
        for index, landmark in matches.items():
            landmark.mark_hit(self._frame, float(found.scores[index]))
        return matches

    def _match(
        self, box_ids: tuple[int, ...], valid: list[bool], bases: Array, noises: Array
    ) -> dict[int, Landmark]:
        """Each instance's landmark, by its index. This is where they are created and merged.

        An instance without a valid observation keeps its landmark only if that was seen recently.
        """
        ids = [self._aliases.get(each, each) for each in box_ids]
        matches = dict[int, Landmark]()
        for index, box_id in enumerate(ids):
            landmark = self._landmarks.get(box_id)
            count = landmark.observations if landmark else 0
            if valid[index] and count in DUPLICATE_CHECKS and box_id not in self._rejected:
                if original := self._original_at(bases[index], noises[index], box_id, count):
                    if original.id in ids or original in matches.values():
                        continue  # a second box on one trunk
                    self._landmarks.pop(box_id, None)
                    self._aliases[box_id], landmark = original.id, original
                elif not landmark or (
                    landmark.state is TrackState.TENTATIVE and landmark.gate_failures
                ):
                    # A first observation is often of a sliver at the image's edge, so a
                    # tentative landmark that is contradicted starts again.
                    landmark = Landmark(box_id, bases[index], self._travelled)
                    self._landmarks[box_id] = landmark
            supported = valid[index] or (landmark and self._is_recent(landmark))
            if landmark and supported and landmark not in matches.values():
                matches[index] = landmark
        return matches

    def _count_gate_failure(self, landmark: Landmark) -> None:
        """Count an observation that failed the gate; drop the landmark after five in a row.

        Its estimate is wrong, or its box has passed to another trunk. Either way its id ends, and
        the box gets a new one.
        """
        landmark.gate_failures += 1
        if landmark.gate_failures > MAX_GATE_FAILURES:
            self._rejected = (*self._rejected[-MAX_REJECTED:], landmark.id)
            self._remove([landmark])

    def _original_at(self, base: Array, noise: Array, box_id: int, count: int) -> Landmark | None:
        """The landmark that an observation duplicates, if there is one.

        It must have more than `count` observations, or as many and a lower id than `box_id`. Its
        horizontal offset y must have yᵀ (4 R + MIN_SPACING² I)⁻¹ y < 1, where R is `noise`.
        """
        candidates = [
            each
            for each in self._landmarks.values()
            if (each.observations, box_id) > (count, each.id)
        ]
        if not candidates:
            return None
        offsets = np.array([each.base for each in candidates])[:, :2] - base[:2]
        covariance = noise[:2, :2] * 4 + np.eye(2) * MIN_SPACING**2
        squared_mahalanobis = (offsets @ np.linalg.inv(covariance) * offsets).sum(1)
        nearest = int(squared_mahalanobis.argmin())
        return candidates[nearest] if squared_mahalanobis[nearest] < 1 else None
