"""One camera's publishers. A message is made only while someone subscribes to it."""

from rclpy.node import Node

from vine_seg_ros.messages.results import TOPICS, Makers, Result
from vine_seg_ros.nodes.ros import MESSAGES, OUTPUT_QOS, class_of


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
        self._offer(result.findings(MESSAGES) | result.targeting(MESSAGES))

    @property
    def overlay_wanted(self) -> bool:
        """Whether anyone would see one."""
        return any(
            self._publishers[topic].get_subscription_count()
            for topic in ("overlay", "overlay/compressed")
        )

    def publish_overlay(self, result: Result, width: int) -> None:
        """Draw once, for both transports."""
        self._offer(result.overlays(MESSAGES, width))

    def close(self) -> None:
        """Withdraw the topics."""
        for publisher in self._publishers.values():
            self._node.destroy_publisher(publisher)

    def _offer(self, makers: Makers) -> None:
        for topic, make in makers.items():
            if self._publishers[topic].get_subscription_count():
                self._publishers[topic].publish(make())
