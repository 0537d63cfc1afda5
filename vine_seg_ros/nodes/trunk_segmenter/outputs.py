"""One camera's publishers. A message is built only while someone subscribes to it."""

from rclpy.node import Node

from vine_seg_ros.messages.results import TOPICS, ImageResult, LazyMessages
from vine_seg_ros.nodes.common.ros import MESSAGES, OUTPUT_QOS, class_of


class Outputs:
    """A publisher for each of `TOPICS`, at `~/` + prefix + topic."""

    def __init__(self, node: Node, prefix: str) -> None:
        self._node = node
        self._publishers = {
            topic: node.create_publisher(class_of(kind), f"~/{prefix}{topic}", OUTPUT_QOS)
            for topic, kind in TOPICS.items()
        }

    def publish(self, result: ImageResult) -> None:
        """Publish the masks and boxes, of all instances and of the target."""
        self.offer(result.detection_topics(MESSAGES) | result.target_topics(MESSAGES))

    @property
    def overlay_wanted(self) -> bool:
        """Whether anyone subscribes to an overlay."""
        return self._wanted("overlay", "overlay/compressed")

    @property
    def positions_wanted(self) -> bool:
        """Whether anyone subscribes to a 3D output."""
        return self._wanted("trunks", "markers", "target/points")

    def publish_overlay(self, result: ImageResult, width: int) -> None:
        """Draw the overlay once, and publish it raw and compressed."""
        self.offer(result.overlay_topics(MESSAGES, width))

    def close(self) -> None:
        """Destroy the publishers."""
        for publisher in self._publishers.values():
            self._node.destroy_publisher(publisher)

    def offer(self, messages: LazyMessages) -> None:
        """Build and publish each message whose topic has a subscriber."""
        for topic, build in messages.items():
            if self._wanted(topic):
                self._publishers[topic].publish(build())

    def _wanted(self, *topics: str) -> bool:
        return any(self._publishers[topic].get_subscription_count() for topic in topics)
