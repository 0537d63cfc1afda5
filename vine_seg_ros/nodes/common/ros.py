"""Our QoS profiles, and the message factory with rclpy's classes."""

import array
import importlib
from functools import cache
from typing import Any

from rclpy.qos import DurabilityPolicy, QoSProfile

from vine_seg_ros.messages.writing import Messages

OUTPUT_QOS = QoSProfile(depth=2)  # reliable; a slow subscriber misses results and delays nobody
LATCHED_QOS = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


@cache
def class_of(name: str) -> Any:
    """The class for a name such as sensor_msgs/msg/Image."""
    package, _, kind = name.rpartition("/")
    return getattr(importlib.import_module(package.replace("/", ".")), kind)


# rclpy takes an array.array as it is, and checks any other sequence byte by byte.
MESSAGES = Messages(class_of, lambda size: array.array("B", [0]) * size)
