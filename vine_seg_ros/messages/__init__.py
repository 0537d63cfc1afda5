"""ROS messages to and from plain values. Callers bring the classes, so ROS is not imported.

`reading` decodes messages and `writing` builds them, for rclpy and rosbags alike. `synchroniser`
matches an image with its CameraInfo, TF and depth.

To add an output topic, list it in `results.TOPICS`, and return its message from a `*_topics` method
of `results.ImageResult` (2D) or `spatial.PositionResult` (3D). The node then publishes it. A type
from vision_msgs must also be in `definitions`, for bags.
"""

__all__ = ["definitions", "reading", "results", "settings", "spatial", "synchroniser", "writing"]
