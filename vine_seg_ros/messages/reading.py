"""Decodes sensor messages, whether rclpy or rosbags made them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from vine_seg_ros.core.arrays import Array, Image
from vine_seg_ros.core.images import JPEG_MAGIC
from vine_seg_ros.core.pixels import (
    decode_compressed,
    decode_compressed_depth,
    decode_depth,
    decode_raw,
)
from vine_seg_ros.core.units import NANOSECONDS
from vine_seg_ros.frames.frame import Frame
from vine_seg_ros.geometry.camera_model import PIXEL_CENTRE, CameraModel

RAW, COMPRESSED = "sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"
CAMERA_INFO, TF = "sensor_msgs/msg/CameraInfo", "tf2_msgs/msg/TFMessage"


def encoding_of(message: Any) -> str:
    """An Image's encoding, or a CompressedImage's format."""
    return str(message.format if hasattr(message, "format") else message.encoding)


def image_of(message: Any) -> Image:
    """The BGR pixels of an Image or a CompressedImage."""
    return _decoded(message, decode_raw, decode_compressed)


def depth_of(message: Any) -> Array:
    """The values of a depth Image or CompressedImage in its own unit; `metres` converts them."""
    return _decoded(message, decode_depth, decode_compressed_depth)


def _decoded(message: Any, raw: Callable[..., Array], compressed: Callable[..., Array]) -> Array:
    data = np.frombuffer(message.data, np.uint8)
    if hasattr(message, "format"):
        return compressed(data, message.format)
    layout = message.height, message.width, message.step, bool(message.is_bigendian)
    return raw(data, message.encoding, *layout)


def decode_frame(message: Any, name: str, index: int = 0) -> Frame:
    """An Image or a CompressedImage as a frame, which keeps a JPEG's bytes if they can be saved."""
    text = encoding_of(message).lower()
    # A JPEG of a Bayer mosaic, or with red and blue swapped, is not the picture.
    plain = hasattr(message, "format") and "bayer" not in text and "compressed rgb" not in text
    jpeg = bytes(message.data) if plain and bytes(message.data[:2]) == JPEG_MAGIC else None
    return Frame(image_of(message), name, stamp_of(message), message.header.frame_id, index, jpeg)


def camera_model_of(info: Any, rectified: bool) -> CameraModel:
    """The model of the image as it arrives: cropped to the ROI, binned, and maybe rectified."""
    matrix = (
        np.array(info.p, float).reshape(3, 4)[:, :3] if rectified else np.reshape(info.k, (3, 3))
    )
    binning = np.maximum([info.binning_x, info.binning_y], 1)
    size = np.array([info.roi.width or info.width, info.roi.height or info.height]) // binning
    # Only in image coordinates, whose origin is a corner, is binning a plain division.
    offset = info.roi.x_offset, info.roi.y_offset
    principal_point = (matrix[:2, 2] - offset + PIXEL_CENTRE) / binning
    return CameraModel(
        (int(size[1]), int(size[0])),
        matrix.diagonal()[:2] / binning,
        principal_point,
        np.zeros(0) if rectified else np.array(info.d, float),
        info.distortion_model,
    )


def stamp_of(message: Any) -> int:
    """The header's stamp in nanoseconds."""
    return int(message.header.stamp.sec) * NANOSECONDS + int(message.header.stamp.nanosec)
