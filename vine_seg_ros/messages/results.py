"""The topics that carry a frame's result, for the node and for bags alike."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from vine_seg_ros.core.arrays import Image
from vine_seg_ros.frames.drawing import draw_instances
from vine_seg_ros.frames.instances import Instances
from vine_seg_ros.messages.reading import COMPRESSED, RAW
from vine_seg_ros.messages.writing import Messages

DETECTIONS = "vision_msgs/msg/Detection2DArray"
TOPICS = {
    "mask": RAW,
    "detections": DETECTIONS,
    "target": DETECTIONS,
    "target/mask": RAW,
    "trunks": "vision_msgs/msg/Detection3DArray",
    "markers": "visualization_msgs/msg/MarkerArray",
    "target/points": "sensor_msgs/msg/PointCloud2",
    "overlay": RAW,
    "overlay/compressed": COMPRESSED,
}
OVERLAY_WIDTH = 640
LazyMessages = dict[str, Callable[[], Any]]  # by topic; a message is made only if someone wants it


@dataclass(frozen=True, eq=False)
class ImageResult:
    """A frame with what was found in it."""

    header: Any
    image: Image
    found: Instances
    target: int | None = None

    def detection_topics(self, make: Messages) -> LazyMessages:
        """What every frame has."""
        return {
            "mask": lambda: make.label_image(self.header, self.found),
            "detections": lambda: make.detections(self.header, self.found),
        }

    def target_topics(self, make: Messages) -> LazyMessages:
        """The target alone, or nothing if there is none."""
        target = self.found.take([] if self.target is None else [self.target])
        return {
            "target": lambda: make.detections(self.header, target),
            "target/mask": lambda: make.binary_mask(self.header, target),
        }

    def overlay_topics(self, make: Messages, width: int = OVERLAY_WIDTH) -> LazyMessages:
        """One drawing, in both transports."""
        picture = draw_instances(self.image, self.found, width, self.target)
        return {
            "overlay": lambda: make.image(self.header, picture, "rgb8"),
            "overlay/compressed": lambda: make.jpeg(self.header, picture),
        }
