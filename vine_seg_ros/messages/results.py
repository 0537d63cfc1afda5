"""The output topics, and the messages of the 2D ones, for the node and for bags alike."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from vine_seg_ros.core.arrays import Image
from vine_seg_ros.frames.drawing import draw_instances
from vine_seg_ros.frames.instances import Instances
from vine_seg_ros.messages.reading import COMPRESSED, RAW
from vine_seg_ros.messages.writing import Messages

DETECTIONS = "vision_msgs/msg/Detection2DArray"
# Each topic's name below the node's, and its type; grouped by the thread that publishes it.
IMAGE_TOPICS = {"mask": RAW, "detections": DETECTIONS, "target": DETECTIONS, "target/mask": RAW}
POSITION_TOPICS = {
    "trunks": "vision_msgs/msg/Detection3DArray",
    "markers": "visualization_msgs/msg/MarkerArray",
    "target/points": "sensor_msgs/msg/PointCloud2",
}
OVERLAY_TOPICS = {"overlay": RAW, "overlay/compressed": COMPRESSED}
TOPICS = IMAGE_TOPICS | POSITION_TOPICS | OVERLAY_TOPICS
OVERLAY_WIDTH = 640
# By topic, a function that builds the message, so that it is built only if someone subscribes
LazyMessages = dict[str, Callable[[], Any]]


@dataclass(frozen=True, eq=False)
class ImageResult:
    """An image with its header and the instances that were found in it."""

    header: Any
    image: Image
    found: Instances
    target: int | None = None  # its index among the instances

    def detection_topics(self, make: Messages) -> LazyMessages:
        """The label image and the boxes."""
        return {
            "mask": lambda: make.label_image(self.header, self.found),
            "detections": lambda: make.detections(self.header, self.found),
        }

    def target_topics(self, make: Messages) -> LazyMessages:
        """The target's box and mask, which are empty if there is no target."""
        target = self.found.take([] if self.target is None else [self.target])
        return {
            "target": lambda: make.detections(self.header, target),
            "target/mask": lambda: make.binary_mask(self.header, target),
        }

    def overlay_topics(self, make: Messages, width: int = OVERLAY_WIDTH) -> LazyMessages:
        """The instances drawn over the image, raw and as JPEG. This call draws them."""
        picture = draw_instances(self.image, self.found, width, self.target)
        return {
            "overlay": lambda: make.image(self.header, picture, "rgb8"),
            "overlay/compressed": lambda: make.jpeg(self.header, picture),
        }
