"""The owner of one camera's tracking state. The node and `segment --map` drive it alike."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from vine_seg_ros.core.arrays import Shape
from vine_seg_ros.core.units import NANOSECONDS
from vine_seg_ros.frames.camera_state import CameraState
from vine_seg_ros.frames.instances import Instances
from vine_seg_ros.frames.vines import Trunk
from vine_seg_ros.tracking.classes import are_vines
from vine_seg_ros.tracking.iou_tracker import IouTracker
from vine_seg_ros.tracking.landmark import Landmark
from vine_seg_ros.tracking.landmark_map import LandmarkMap
from vine_seg_ros.tracking.map_snapshot import MapSnapshot
from vine_seg_ros.tracking.track import TrackState

DEFAULT_PERIOD = 1 / 30  # seconds that are assumed between frames with the same stamp
_EMPTY_MAP = MapSnapshot()


@dataclass(frozen=True, eq=False)
class TrackedFrame:
    """A frame's instances with ids, and a snapshot of the tracker at that frame."""

    found: Instances
    stamp_ns: int
    epoch: int  # how often time has jumped back; ids of different epochs are unrelated
    interrupted: bool  # whether time jumped back, or the image's size changed, at this frame
    box_states: Mapping[int, TrackState]
    landmarks: MapSnapshot  # after the newest frame that had been located

    def state_of(self, track_id: int) -> TrackState:
        """An id's state. A landmark keeps its id alive after its box's track has been removed."""
        without_box = TrackState.MISSED if track_id in self.landmarks.ids else TrackState.REMOVED
        return self.box_states.get(track_id, without_box)


class Tracker:
    """Gives each vine and post an id, and each vine a position.

        tracked = tracker.associate(found, stamp_ns, camera_state)   # needs no depth or masks
        trunks = tracker.locate(tracked, camera_state)

    Each of the two steps may have its own thread, and `locate` may lag or skip frames. They need
    no lock, since each has state that only it touches: `associate` the box tracks, and `locate`
    the landmark map. A `TrackedFrame` goes one way and a `MapSnapshot` the other, both immutable.
    """

    def __init__(self, on_removed: Callable[[Landmark], None] = lambda _: None) -> None:
        """`on_removed` gets each landmark that leaves the map, during `locate` or `finish`."""
        # For `associate` alone
        self._boxes, self._epoch = IouTracker(), 0
        self._previous: tuple[int, Shape] | None = None  # the last frame's stamp and shape
        # For `locate` and `finish` alone
        self._map, self._on_removed = LandmarkMap(on_removed), on_removed
        # The map's epoch and snapshot, which they replace in one assignment for `associate` to read
        self._published = 0, _EMPTY_MAP

    @property
    def landmarks(self) -> MapSnapshot:
        """The map after the newest located frame; empty if time has jumped back since."""
        epoch, snapshot = self._published
        return snapshot if epoch == self._epoch else _EMPTY_MAP

    def associate(
        self, found: Instances, stamp_ns: int, camera_state: CameraState | None
    ) -> TrackedFrame:
        """Give a frame's boxes their ids, which begin at 1 again when time jumps back.

        A landmark's box is predicted from odometry, for which an extrapolated `camera_state`
        will do. Other boxes, and all without a camera state, are predicted from their own motion.
        """
        previous_ns, previous_shape = self._previous or (stamp_ns, found.shape)
        self._previous = stamp_ns, found.shape
        jumped_back, resized = stamp_ns < previous_ns, found.shape != previous_shape
        if jumped_back:
            self._boxes, self._epoch = IouTracker(), self._epoch + 1
        elif resized:
            self._boxes.remove()

        landmarks = self.landmarks
        self._boxes.remove(landmarks.rejected)
        self._boxes.rename(landmarks.aliases)
        seconds = max(stamp_ns - previous_ns, 0) / NANOSECONDS or DEFAULT_PERIOD
        predicted = landmarks.predict_boxes(camera_state) if camera_state else {}
        ids = self._boxes.update(found.boxes, are_vines(found), seconds, predicted)
        return TrackedFrame(
            found=replace(found, ids=tuple(ids)),
            stamp_ns=stamp_ns,
            epoch=self._epoch,
            interrupted=jumped_back or resized,
            box_states=self._boxes.states(),
            landmarks=landmarks,
        )

    def locate(self, tracked: TrackedFrame, camera_state: CameraState | None) -> list[Trunk]:
        """Update the landmarks, and return the frame's trunks of known position.

        Frames must come in the order of `associate`, with whatever masks they have been given
        since. `camera_state` must not be extrapolated. Without one, no position is known.
        """
        if tracked.epoch != self._published[0]:
            self._map.clear()
            self._map = LandmarkMap(self._on_removed)
        trunks = self._map.update(tracked.found, camera_state) if camera_state else []
        self._published = tracked.epoch, self._map.snapshot(trunks)
        return trunks

    def finish(self) -> None:
        """Pass the remaining landmarks to `on_removed`, at the end of a recording."""
        self._map.clear()
        self._published = self._published[0], _EMPTY_MAP
