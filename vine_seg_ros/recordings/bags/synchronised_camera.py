"""A bag's frames with their calibration, depth and TF."""

import logging
from collections import Counter, deque
from collections.abc import Container, Iterator
from contextlib import suppress
from dataclasses import replace

from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.core.units import NANOSECONDS
from vine_seg_ros.frames.frame import Frame
from vine_seg_ros.geometry.tf_buffer import TfBuffer
from vine_seg_ros.messages.reading import CAMERA_INFO, TF
from vine_seg_ros.messages.synchroniser import ImageKey, SensorSynchroniser, add_transforms
from vine_seg_ros.recordings.bags.bag import StoredMessage
from vine_seg_ros.recordings.bags.camera import BagCamera
from vine_seg_ros.recordings.bags.companions import depth_topic, info_topic
from vine_seg_ros.recordings.settings import MapSettings

log = logging.getLogger(__name__)
READ_AHEAD_NS = NANOSECONDS // 4  # of bag time, for depth and TF that were recorded after an image
MAX_PENDING_IMAGES = 15
WARN_AFTER = 100  # frames that lack the same thing, so that the user need not wait for the end


class SynchronisedCamera:
    """A `Recording` whose frames have a camera state, with the odometry frame as its target frame.

    Where the node waits for late depth and TF, this reads ahead in the bag.
    """

    def __init__(self, camera: BagCamera, settings: MapSettings) -> None:
        self.path, self.count, self.rate = camera.path, camera.count, camera.rate
        self._camera, self._settings, bag = camera, settings, camera.bag
        self._tf_topics = [topic for topic, kind in bag.types.items() if kind == TF]
        if not (self._tf_topics and CAMERA_INFO in bag.types.values()):
            lacking = "CameraInfo" if CAMERA_INFO not in bag.types.values() else "TF"
            raise VineSegError(f"a map needs {lacking}; {self.path} has none")
        self._info_topic = info_topic(camera, settings.camera_info)
        self._depth_topic = "" if settings.depth == "none" else depth_topic(camera, settings.depth)

    def read(self, only: Container[int] | None = None) -> Iterator[Frame | VineSegError]:
        """A frame that lacks calibration or TF has no camera state. If all do, it raises."""
        camera, settings, transforms = self._camera, self._settings, TfBuffer()
        topics = camera.topic, self._info_topic, self._depth_topic
        synchroniser = SensorSynchroniser(transforms, *topics, expect_depth=bool(self._depth_topic))
        synchroniser.add_info(camera.bag.first(self._info_topic))  # it may be the only one
        any_state, counts, examples = False, Counter[str](), dict[str, str]()
        for index, stored in self._delayed_images(synchroniser, transforms):
            if only is not None and index not in only:
                continue
            frame = camera.frame(index, stored)
            if isinstance(frame, Frame):
                image = ImageKey(frame.frame_id, frame.stamp_ns or 0, frame.image.shape[:2])
                matched = synchroniser.synchronise(image, settings, settings.odom_frame)
                frame = replace(frame, camera_state=matched.camera_state)
                any_state |= matched.camera_state is not None
                for missing in matched.missing[:1]:
                    counts[kind := missing.partition(" (")[0]] += 1
                    examples.setdefault(kind, missing)
                    if counts[kind] == WARN_AFTER:
                        log.warning("Frames keep lacking %s", missing)
            yield frame
        if counts and not any_state:
            raise VineSegError(f"a map of {self.path} needs {examples[counts.most_common()[0][0]]}")
        for kind, count in counts.items():
            log.warning("%d frames lack %s", count, examples[kind])

    def _delayed_images(
        self, synchroniser: SensorSynchroniser, transforms: TfBuffer
    ) -> Iterator[tuple[int, StoredMessage]]:
        """Each image with its index, once the messages just after it are in the synchroniser."""
        topics = {self._camera.topic, self._info_topic, self._depth_topic, *self._tf_topics} - {""}
        pending, count = deque[tuple[int, StoredMessage]](), 0
        for stored in self._camera.bag.messages(topics):
            while pending and (
                stored.time_ns - pending[0][1].time_ns > READ_AHEAD_NS
                or len(pending) > MAX_PENDING_IMAGES
            ):
                yield pending.popleft()
            if stored.topic == self._camera.topic:
                pending.append((count, stored))
                count += 1
                continue
            with suppress(VineSegError):  # the frames that needed a damaged message report it
                if stored.topic == self._info_topic:
                    synchroniser.add_info(stored.parse())
                elif stored.topic == self._depth_topic:
                    synchroniser.add_depth(stored.parse())
                else:
                    add_transforms(transforms, stored.parse(), stored.topic.endswith("tf_static"))
        yield from pending
