"""One camera's publishers. A message is made only while someone subscribes to it."""

from rclpy.node import Node

from vine_seg_ros.messages.results import TOPICS, ImageResult, LazyMessages
from vine_seg_ros.nodes.common.ros import MESSAGES, OUTPUT_QOS, class_of


class Outputs:
    """Publishes results below `~/prefix`."""

    def __init__(self, node: Node, prefix: str) -> None:
        self._node = node
        self._publishers = {
            topic: node.create_publisher(class_of(kind), f"~/{prefix}{topic}", OUTPUT_QOS)
            for topic, kind in TOPICS.items()
        }

    def publish(self, result: ImageResult) -> None:
        """The masks and the boxes."""
        self.offer(result.detection_topics(MESSAGES) | result.target_topics(MESSAGES))

    @property
    def overlay_wanted(self) -> bool:
        """Whether anyone would see one."""
        return self._wanted("overlay", "overlay/compressed")

    @property
    def positions_wanted(self) -> bool:
        """Whether anyone listens to a 3D output."""
        return self._wanted("trunks", "markers", "target/points")

    def publish_overlay(self, result: ImageResult, width: int) -> None:
        """Draw once, for both transports."""
        self.offer(result.overlay_topics(MESSAGES, width))

    def close(self) -> None:
        """Withdraw the topics."""
        for publisher in self._publishers.values():
            self._node.destroy_publisher(publisher)

    def offer(self, messages: LazyMessages) -> None:
        """Make and publish those of the messages that someone wants."""
        for topic, make in messages.items():
            if self._wanted(topic):
                self._publishers[topic].publish(make())

    def _wanted(self, *topics: str) -> bool:
        return any(self._publishers[topic].get_subscription_count() for topic in topics)
