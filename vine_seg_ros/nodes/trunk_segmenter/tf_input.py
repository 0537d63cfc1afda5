"""The node's TF listener."""

from functools import partial

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from vine_seg_ros.geometry.tf_buffer import TfBuffer
from vine_seg_ros.messages.reading import TF
from vine_seg_ros.messages.synchroniser import add_transforms
from vine_seg_ros.nodes.common.ros import class_of

QOS = {
    "/tf": QoSProfile(
        depth=100, reliability=ReliabilityPolicy.BEST_EFFORT
    ),  # matches any publisher
    "/tf_static": QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL),
}


class TfInput:
    """Feeds `/tf` and `/tf_static` into the buffer `transforms` until it is closed."""

    def __init__(self, node: Node) -> None:
        self.transforms, self._node = TfBuffer(), node
        self._subscriptions = [self._listen(topic) for topic in QOS]

    def close(self) -> None:
        """Stop listening."""
        for each in self._subscriptions:
            self._node.destroy_subscription(each)

    def _listen(self, topic: str) -> object:
        add = partial(add_transforms, self.transforms, static=topic == "/tf_static")
        return self._node.create_subscription(class_of(TF), topic, add, QOS[topic])
