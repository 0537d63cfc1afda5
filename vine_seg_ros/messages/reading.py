"""Reads image messages, whether rclpy or rosbags made them."""

from typing import Any

import numpy as np

from vine_seg_ros.core.arrays import Image
from vine_seg_ros.core.frames import NANOSECONDS
from vine_seg_ros.core.pixels import decode_compressed, decode_raw

RAW, COMPRESSED = "sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"


def image_of(message: Any) -> Image:
    """The BGR pixels of an Image or a CompressedImage."""
    data = np.frombuffer(message.data, np.uint8)
    if hasattr(message, "format"):
        return decode_compressed(data, message.format)
    return decode_raw(
        data,
        message.encoding,
        message.height,
        message.width,
        message.step,
        bool(message.is_bigendian),
    )


def stamp_of(message: Any) -> int:
    """The header's stamp in nanoseconds."""
    return int(message.header.stamp.sec) * NANOSECONDS + int(message.header.stamp.nanosec)
