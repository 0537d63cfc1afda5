"""One camera's publishers. A message is built only while someone subscribes to it.

The topics and their messages are in `vine_seg_ros.messages`, which says how to add one.
"""

from rclpy.node import Node

from vine_seg_ros.messages.results import (
    OVERLAY_TOPICS,
    POSITION_TOPICS,
    TOPICS,
    ImageResult,
    LazyMessages,
)
from vine_seg_ros.nodes.common.ros import MESSAGES, OUTPUT_QOS, class_of


class Publishers:
    """A publisher for each of `TOPICS`, at `~/` + prefix + topic."""

    def __init__(self, node: Node, prefix: str) -> None:
        self._node = node
        self._publishers = {
            topic: node.create_publisher(class_of(kind), f"~/{prefix}{topic}", OUTPUT_QOS)
            for topic, kind in TOPICS.items()
        }

    def publish_masks(self, result: ImageResult) -> None:
        """Publish the masks and boxes, of all instances and of the target."""
        self.publish(result.detection_topics(MESSAGES) | result.target_topics(MESSAGES))

    @property
    def overlay_wanted(self) -> bool:
        """Whether anyone subscribes to an overlay."""
        return self._wanted(*OVERLAY_TOPICS)

    @property
    def positions_wanted(self) -> bool:
        """Whether anyone subscribes to a 3D output."""
        return self._wanted(*POSITION_TOPICS)

    def publish_overlay(self, result: ImageResult, width: int) -> None:
        """Draw the overlay once, and publish it raw and compressed."""
        self.publish(result.overlay_topics(MESSAGES, width))

    def close(self) -> None:
        """Destroy the publishers."""
        for publisher in self._publishers.values():
            self._node.destroy_publisher(publisher)

    def publish(self, messages: LazyMessages) -> None:
        """Build and publish each message whose topic has a subscriber."""
        for topic, build in messages.items():
            if self._wanted(topic):
                self._publishers[topic].publish(build())

    def _wanted(self, *topics: str) -> bool:
        return any(self._publishers[topic].get_subscription_count() for topic in topics)
