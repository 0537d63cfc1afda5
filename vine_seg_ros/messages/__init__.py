"""ROS messages to and from plain values. Callers bring the classes, so ROS is not imported."""
