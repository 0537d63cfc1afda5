"""An image subscription that adapts its QoS to the camera's."""

import logging
from collections.abc import Callable
from typing import Any

from rclpy.node import Node, SubscriptionEventCallbacks
from rclpy.qos import QoSProfile, ReliabilityPolicy

from vine_seg_ros.messages.reading import COMPRESSED, RAW
from vine_seg_ros.nodes.common.ros import class_of

log = logging.getLogger(__name__)
QUEUE = 5  # callbacks only hand frames on, so this absorbs bursts and adds no age


class ImageInput:
    """Subscribes as reliable, unless a publisher is best effort.

    A reliable subscription hears nothing from a best-effort camera. A best-effort one hears both
    kinds, but loses large images that a reliable camera would have sent again.
    """

    def __init__(
        self, node: Node, base: str, compressed: bool, callback: Callable[[Any], None]
    ) -> None:
        self._node, self._base, self._callback = node, base, callback
        self._subscription: Any = None
        self._current: tuple[str, bool, ReliabilityPolicy] | None = None
        self.refresh(compressed)

    def refresh(self, compressed: bool) -> None:
        """Subscribe anew if the publishers or the transport have changed."""
        self.topic: str = self._node.resolve_topic_name(self._base)
        if self.topic.endswith("/compressedDepth"):
            compressed = True
        elif compressed and not self.topic.endswith("/compressed"):
            self.topic = self._node.resolve_topic_name(f"{self.topic}/compressed")
        offered = {
            each.qos_profile.reliability
            for each in self._node.get_publishers_info_by_topic(self.topic)
        }
        reliability = (
            ReliabilityPolicy.BEST_EFFORT
            if ReliabilityPolicy.BEST_EFFORT in offered
            else ReliabilityPolicy.RELIABLE
        )
        if self._current == (self.topic, compressed, reliability):
            return
        if reliability == ReliabilityPolicy.BEST_EFFORT:
            log.warning(
                "%s is best effort, and Fast DDS then loses most large images. If frames go "
                "missing, make the camera reliable or give it config/fastdds_large_images.xml",
                self.topic,
            )
        self.close()
        self._current = self.topic, compressed, reliability
        self._type = COMPRESSED if compressed else RAW
        self._subscription = self._node.create_subscription(
            class_of(self._type),
            self.topic,
            self._callback,
            QoSProfile(depth=QUEUE, reliability=reliability),
            event_callbacks=SubscriptionEventCallbacks(
                incompatible_qos=lambda _: self.refresh(compressed)
            ),
        )

    def explain_silence(self) -> str:
        """A warning that no images come. If the topic has no publisher, it lists those that do."""
        publishers = self._node.get_publishers_info_by_topic(self.topic)
        if any(each.topic_type == self._type for each in publishers):
            return f"No images on {self.topic}, although it has a publisher"
        own = self._node.get_fully_qualified_name() + "/"
        existing = [
            topic + (" (set compressed:=true)" if COMPRESSED in kinds else "")
            for topic, kinds in self._node.get_topic_names_and_types()
            if {RAW, COMPRESSED} & set(kinds)
            and not topic.startswith(own)
            and self._node.count_publishers(topic)
        ]
        return (
            f"No images on {self.topic}. Image topics that exist: {', '.join(existing) or 'none'}"
        )

    def close(self) -> None:
        """Stop listening."""
        if self._subscription is not None:
            self._node.destroy_subscription(self._subscription)
        self._subscription = self._current = None
