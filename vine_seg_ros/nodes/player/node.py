"""Publishes a recording at its own pace."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.serialization import deserialize_message
from rclpy.time import Time
from rosgraph_msgs.msg import Clock

from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.core.units import NANOSECONDS
from vine_seg_ros.messages.reading import CAMERA_INFO, COMPRESSED, RAW, depth_of, image_of
from vine_seg_ros.messages.synchroniser import RECTIFIED
from vine_seg_ros.nodes.common import shutdown
from vine_seg_ros.nodes.common.parameters import declare
from vine_seg_ros.nodes.common.ros import MESSAGES, class_of
from vine_seg_ros.nodes.common.throttled_warning import ThrottledWarning
from vine_seg_ros.recordings.bags.bag import Bag, StoredMessage
from vine_seg_ros.recordings.bags.camera import BagCamera, image_topics
from vine_seg_ros.recordings.bags.companions import depth_topic, info_topic
from vine_seg_ros.recordings.inputs import open_recording
from vine_seg_ros.recordings.recording import frames_of
from vine_seg_ros.recordings.settings import PlaySettings

log = logging.getLogger(__name__)
Event = tuple[int, Callable[[], None]]  # the recording's time in nanoseconds, and the publish call
QUEUE = 10
LATCHED = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
NOT_PLAYED = ("/clock", "/rosout", "/parameter_events")
DISCOVERY_SECONDS = 0.3  # the subscriber learns of a match a little after the publisher


class Player(Node):
    """Publishes any recording's frames raw on `image`, and a bag's `camera_info` and `depth` too.

    A bag's topics are also published under their own names.
    """

    def __init__(self) -> None:
        super().__init__("vine_seg_player")
        self._settings = PlaySettings.pick(declare(self, [PlaySettings]))
        if not (source := self.declare_parameter("input", "").value):
            raise VineSegError("set the parameter `input` to a recording")
        self._recording = open_recording(Path(source).expanduser(), self._settings.topic)
        self._image = self.create_publisher(class_of(RAW), "image", QUEUE)
        self._time = self.create_publisher(Clock, "/clock", QUEUE) if self._settings.clock else None
        self._topics: dict[str, Any] = {}
        # By the bag's topic: the publisher of `image`, `camera_info` or `depth`, and a converter
        self._renamed: dict[str, tuple[Any, Callable[[StoredMessage], Any]]] = {}
        self._skipped = ThrottledWarning()

    def serve(self) -> None:
        """Play to the end, or with `loop` for ever."""
        recording = self._recording
        watched = [self._image]
        if isinstance(recording, BagCamera):
            self._advertise_renamed(recording)
            self._advertise(recording.bag)
            watched += [self._topics[topic] for topic in {recording.topic} & set(self._topics)]
        deadline = time.monotonic() + self._settings.wait
        while time.monotonic() < deadline and not any(
            each.get_subscription_count() for each in watched
        ):
            shutdown.sleep(0.05)
        shutdown.sleep(DISCOVERY_SECONDS)
        log.info("Playing %s on %s", recording.path, ", ".join(each.topic_name for each in watched))

        while True:
            self._pace(
                self._bag_events(recording)
                if isinstance(recording, BagCamera)
                else self._frame_events()
            )
            if not self._settings.loop:
                break
            shutdown.sleep(1 / recording.rate / self._settings.speed)
        for publisher in (self._image, *self._topics.values()):
            publisher.wait_for_all_acked(Duration(seconds=2))

    def close(self) -> None:
        """Nothing stays open between frames."""

    def _advertise_renamed(self, camera: BagCamera) -> None:
        self._renamed[camera.topic] = self._image, _raw_image
        with suppress(VineSegError):  # the segmenter reports it, if positions are wanted
            convert = partial(_calibration, rectified=RECTIFIED in camera.topic)
            self._rename(info_topic(camera), "camera_info", CAMERA_INFO, convert)
        try:
            if topic := depth_topic(camera):
                self._rename(topic, "depth", RAW, _raw_depth)
        except VineSegError:
            depths = [topic for topic, kind in image_topics(camera.bag).items() if kind == "depth"]
            log.warning(
                "Depth is ambiguous; give the node depth:= one of %s",
                ", ".join(depths),
            )

    def _rename(
        self, topic: str, name: str, kind: str, convert: Callable[[StoredMessage], Any]
    ) -> None:
        self._renamed[topic] = self.create_publisher(class_of(kind), name, QUEUE), convert

    def _advertise(self, bag: Bag) -> None:
        ours = {publisher.topic_name for publisher, _ in self._renamed.values()}
        for topic, kind in bag.types.items():
            try:
                # Ours replace the recorded clock, log and topics of the same name.
                if self.resolve_topic_name(topic) not in {*NOT_PLAYED, *ours}:
                    self._topics[topic] = self.create_publisher(
                        class_of(kind), topic, LATCHED if topic == "/tf_static" else QUEUE
                    )
            except (ImportError, AttributeError, RuntimeError, ValueError) as error:
                log.warning("%s (%s) is not played: %s", topic, kind, error)

    def _pace(self, events: Iterator[Event]) -> None:
        """Run each event at its time, scaled by `speed`."""
        origin = None
        for time_ns, publish in events:
            due = time_ns / NANOSECONDS / self._settings.speed
            origin = time.monotonic() - due if origin is None else origin
            shutdown.sleep(max(origin + due - time.monotonic(), 0))
            if self._time:
                self._time.publish(Clock(clock=Time(nanoseconds=time_ns).to_msg()))
            publish()

    def _frame_events(self) -> Iterator[Event]:
        start = time.time_ns()
        for index, frame in enumerate(frames_of(self._recording)):
            time_ns = start + round(index * NANOSECONDS / self._recording.rate)
            message = MESSAGES.image(MESSAGES.header(time_ns, frame.frame_id), frame.image, "bgr8")
            yield time_ns, partial(self._publish_frame, message)

    def _publish_frame(self, message: Any) -> None:
        if not self._time:
            message.header.stamp = self.get_clock().now().to_msg()
        self._image.publish(message)

    def _bag_events(self, camera: BagCamera) -> Iterator[Event]:
        next(frames_of(camera))  # raises if the topic holds nothing that decodes
        for stored in camera.bag.messages({*self._renamed, *self._topics}):
            yield stored.time_ns, partial(self._publish, stored)

    def _publish(self, stored: StoredMessage) -> None:
        try:
            if stored.topic in self._topics:
                self._topics[stored.topic].publish(stored.cdr)
            if stored.topic in self._renamed:
                publisher, convert = self._renamed[stored.topic]
                if publisher.get_subscription_count():
                    publisher.publish(convert(stored))
        except (VineSegError, RuntimeError) as error:
            self._skipped.note(f"Skipped a message of {stored.topic}: {error}")


def _calibration(stored: StoredMessage, rectified: bool) -> Any:
    """A CameraInfo. For rectified images K becomes P, as the name `image` no longer tells."""
    info = deserialize_message(stored.cdr, class_of(CAMERA_INFO))
    if rectified:
        info.k, info.d = info.p.reshape(3, 4)[:, :3].ravel(), []
    return info


def _raw_image(stored: StoredMessage) -> Any:
    if stored.type == RAW:
        return stored.cdr
    message = deserialize_message(stored.cdr, class_of(COMPRESSED))
    return MESSAGES.image(message.header, image_of(message), "bgr8")


def _raw_depth(stored: StoredMessage) -> Any:
    if stored.type == RAW:
        return stored.cdr
    message = deserialize_message(stored.cdr, class_of(COMPRESSED))
    values = depth_of(message)
    return MESSAGES.image(message.header, values, "16UC1" if values.dtype.kind == "u" else "32FC1")
