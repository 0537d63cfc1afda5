"""One id for each vine and post that a camera sees."""

from collections.abc import Callable
from dataclasses import replace

from vine_seg_ros.core.arrays import Shape
from vine_seg_ros.core.units import NANOSECONDS
from vine_seg_ros.frames.camera_state import CameraState
from vine_seg_ros.frames.instances import Instances
from vine_seg_ros.tracking.classes import are_vines
from vine_seg_ros.tracking.iou_tracker import IouTracker
from vine_seg_ros.tracking.landmark import Landmark
from vine_seg_ros.tracking.landmark_map import LandmarkMap

UNSTAMPED = 1 / 30  # seconds between frames that have the same stamp


class Tracker:
    """`identify` needs no depth, and so never waits; `survey.update` may follow a moment later.

    Vines that the survey knows are expected where odometry puts them; the others, and all
    posts, where their motion in the image does.
    """

    def __init__(self, on_leaving: Callable[[Landmark], None] = lambda _: None) -> None:
        self._on_leaving = on_leaving
        self.survey, self._follower = LandmarkMap(on_leaving), IouTracker()
        self._last: tuple[int, Shape] | None = None

    def knows(self, number: int) -> bool:
        """Whether this id can still appear."""
        return number in self._follower or number in self.survey.vines

    def breaks_at(self, stamp_ns: int, shape: Shape) -> bool:
        """Whether time jumps back or the size changes, so that no box can be followed on."""
        return self._last is not None and (stamp_ns < self._last[0] or shape != self._last[1])

    def identify(
        self, found: Instances, stamp_ns: int, camera_state: CameraState | None
    ) -> Instances:
        """The instances with their ids, which begin at 1 again when time jumps back."""
        before = self._last[0] if self._last else stamp_ns
        if stamp_ns < before:
            self.survey.leave()
            self.survey, self._follower = LandmarkMap(self._on_leaving), IouTracker()
        elif self.breaks_at(stamp_ns, found.shape):
            self._follower.forget()
        self._last = stamp_ns, found.shape
        self._follower.forget(self.survey.ended)
        self._follower.rename(self.survey.aliases)
        seconds = max(stamp_ns - before, 0) / NANOSECONDS or UNSTAMPED
        expected = self.survey.expect(camera_state) if camera_state else {}
        ids = self._follower.update(found.boxes, are_vines(found), seconds, expected)
        return replace(found, ids=tuple(ids))
