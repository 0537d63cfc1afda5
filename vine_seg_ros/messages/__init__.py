"""ROS messages to and from plain values. Callers bring the classes, so ROS is not imported.

`reading` decodes messages and `writing` builds them, for rclpy and rosbags alike. `synchroniser`
matches an image with its CameraInfo, TF and depth.

To add an output topic, list it in one of the groups at the top of `results`, and add its message to
the method that the node calls for that group:

    IMAGE_TOPICS      `ImageResult.detection_topics`, or `target_topics` to keep it out of bags
    OVERLAY_TOPICS    `ImageResult.overlay_topics`
    POSITION_TOPICS   `spatial.PositionResult.position_topics`

A type from vision_msgs must also be in `definitions`, for bags.
"""

__all__ = ["definitions", "reading", "results", "settings", "spatial", "synchroniser", "writing"]
