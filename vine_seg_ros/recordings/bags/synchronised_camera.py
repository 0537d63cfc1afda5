"""A bag's frames with their calibration, depth and TF."""

import logging
from collections import Counter, deque
from collections.abc import Container, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.core.units import NANOSECONDS
from vine_seg_ros.frames.frame import Frame
from vine_seg_ros.geometry.tf_buffer import TfBuffer
from vine_seg_ros.messages.reading import CAMERA_INFO, TF
from vine_seg_ros.messages.synchroniser import SensorSynchroniser, add_transforms
from vine_seg_ros.recordings.bags.bag import StoredMessage
from vine_seg_ros.recordings.bags.camera import BagCamera
from vine_seg_ros.recordings.bags.companions import depth_topic, info_topic
from vine_seg_ros.recordings.settings import MapSettings

log = logging.getLogger(__name__)
PATIENCE_NS = NANOSECONDS // 4  # of the bag's time, that a frame waits for its depth and TF
MOST_WAITING = 15
SUSPICIOUS = 100  # frames that lack the same thing; a long bag should not end before we say so


class SynchronisedCamera:
    """A `Recording` whose frames have an outlook, in the odometry frame, wherever it is known."""

    def __init__(self, camera: BagCamera, settings: MapSettings) -> None:
        self.path, self.count, self.rate = camera.path, camera.count, camera.rate
        self._camera, self._settings, bag = camera, settings, camera.bag
        self._tf = [topic for topic, kind in bag.types.items() if kind == TF]
        if not (self._tf and CAMERA_INFO in bag.types.values()):
            lacking = "CameraInfo" if CAMERA_INFO not in bag.types.values() else "TF"
            raise VineSegError(f"a map needs {lacking}; {self.path} has none")
        self._info = info_topic(camera, settings.camera_info)
        self._depth = "" if settings.depth == "none" else depth_topic(camera, settings.depth)

    def read(self, only: Container[int] | None = None) -> Iterator[Frame | VineSegError]:
        transforms, camera, lacking = TfBuffer(), self._camera, Counter[str]()
        around = SensorSynchroniser(transforms, camera.topic, self._info, self._depth)
        around.info = camera.bag.first(self._info)  # some bags have just one, anywhere
        placed, reasons = 0, dict[str, str]()
        for index, stored in self._once_complete(around, transforms):
            if only is None or index in only:
                frame = camera.frame(index, stored)
                if isinstance(frame, Frame):
                    frame, missing = self._placed(frame, around)
                    placed += frame.camera_state is not None
                    if missing:
                        lacking[kind := missing.partition(" (")[0]] += 1
                        reasons.setdefault(kind, missing)
                        if lacking[kind] == SUSPICIOUS:
                            log.warning("Frames keep lacking %s", missing)
                yield frame
        if lacking and not placed:
            raise VineSegError(f"a map of {self.path} needs {reasons[lacking.most_common()[0][0]]}")
        for kind, count in lacking.items():
            log.warning("%d frames lack %s", count, reasons[kind])

    def _once_complete(
        self, around: SensorSynchroniser, transforms: TfBuffer
    ) -> Iterator[tuple[int, StoredMessage]]:
        """Each image, when what was recorded just after it has been taken in too."""
        bag, images = self._camera.bag, self._camera.topic
        waiting, count = deque[tuple[int, StoredMessage]](), 0
        for stored in bag.messages({images, self._info, self._depth, *self._tf} - {""}):
            while waiting and (
                stored.time_ns - waiting[0][1].time_ns > PATIENCE_NS or len(waiting) > MOST_WAITING
            ):
                yield waiting.popleft()
            if stored.topic == images:
                waiting.append((count, stored))
                count += 1
                continue
            with suppress(VineSegError):  # the frames that needed it will say so
                self._take_in(stored.topic, stored.parse(), around, transforms)
        yield from waiting

    def _take_in(
        self, topic: str, message: Any, around: SensorSynchroniser, into: TfBuffer
    ) -> None:
        if topic == self._info:
            around.calibrate(message)
        elif topic == self._depth:
            around.add_depth(message)
        else:
            add_transforms(into, message, topic.endswith("tf_static"))

    def _placed(self, frame: Frame, around: SensorSynchroniser) -> tuple[Frame, str]:
        shot = frame.frame_id, frame.stamp_ns or 0, frame.image.shape[:2]
        try:
            camera_state = around.camera_state(*shot, self._settings, self._settings.odom_frame)
            frame = replace(frame, camera_state=camera_state)
            if self._depth:
                frame = replace(
                    frame, camera_state=replace(camera_state, depth=around.depth(*shot))
                )
        except VineSegError as error:
            return frame, str(error)
        return frame, ""
