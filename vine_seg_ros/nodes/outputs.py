"""One camera's publishers. A message is made only while someone subscribes to it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from rclpy.node import Node

from vine_seg_ros.core.arrays import Image
from vine_seg_ros.core.drawing import draw_instances
from vine_seg_ros.core.instances import Instances
from vine_seg_ros.messages.reading import COMPRESSED, RAW
from vine_seg_ros.nodes.ros import MESSAGES, OUTPUT_QOS, class_of

DETECTIONS = "vision_msgs/msg/Detection2DArray"
TOPICS = {
    "mask": RAW,
    "detections": DETECTIONS,
    "target": DETECTIONS,
    "target/mask": RAW,
    "overlay": RAW,
    "overlay/compressed": COMPRESSED,
}


@dataclass(frozen=True, eq=False)
class Result:
    """A frame with what was found in it."""

    header: Any
    image: Image
    found: Instances
    target: int | None


class Outputs:
    """Publishes results below `~/prefix`."""

    def __init__(self, node: Node, prefix: str) -> None:
        self._node = node
        self._publishers = {
            topic: node.create_publisher(class_of(kind), f"~/{prefix}{topic}", OUTPUT_QOS)
            for topic, kind in TOPICS.items()
        }

    def publish(self, result: Result) -> None:
        """Everything but the overlay."""
        header, found = result.header, result.found
        self._offer("mask", lambda: MESSAGES.label_image(header, found))
        self._offer("detections", lambda: MESSAGES.detections(header, found))
        target = found.take([] if result.target is None else [result.target])
        self._offer("target", lambda: MESSAGES.detections(header, target))
        self._offer("target/mask", lambda: MESSAGES.binary_mask(header, target))

    @property
    def overlay_wanted(self) -> bool:
        """Whether anyone would see one."""
        return any(
            self._publishers[topic].get_subscription_count()
            for topic in ("overlay", "overlay/compressed")
        )

    def publish_overlay(self, result: Result, width: int) -> None:
        """Draw once, for both transports."""
        picture = draw_instances(result.image, result.found, width, result.target)
        self._offer("overlay", lambda: MESSAGES.image(result.header, picture, "rgb8"))
        self._offer("overlay/compressed", lambda: MESSAGES.jpeg(result.header, picture))

    def close(self) -> None:
        """Withdraw the topics."""
        for publisher in self._publishers.values():
            self._node.destroy_publisher(publisher)

    def _offer(self, topic: str, make: Callable[[], Any]) -> None:
        if self._publishers[topic].get_subscription_count():
            self._publishers[topic].publish(make())
