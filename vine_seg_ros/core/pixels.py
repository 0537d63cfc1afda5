"""Decodes ROS images to BGR or depth, without ROS. Unlike cv_bridge, it honours padded rows."""

import cv2
import numpy as np

from vine_seg_ros.core.arrays import Array, Image
from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.core.images import check_size, decode_image

# OpenCV names a Bayer pattern by its second row and column.
_BAYER = {
    "rggb": cv2.COLOR_BayerBG2BGR,
    "bggr": cv2.COLOR_BayerRG2BGR,
    "gbrg": cv2.COLOR_BayerGR2BGR,
    "grbg": cv2.COLOR_BayerGB2BGR,
}
_FAMILIES: dict[str, tuple[int, int | None]] = {
    "bgr{}": (3, None),
    "rgb{}": (3, cv2.COLOR_RGB2BGR),
    "bgra{}": (4, cv2.COLOR_BGRA2BGR),
    "rgba{}": (4, cv2.COLOR_RGBA2BGR),
    "mono{}": (1, cv2.COLOR_GRAY2BGR),
    "{}uc1": (1, cv2.COLOR_GRAY2BGR),
    "{}uc3": (3, None),
    "{}uc4": (4, cv2.COLOR_BGRA2BGR),
    **{f"bayer_{pattern}{{}}": (1, code) for pattern, code in _BAYER.items()},
}
# encoding: channels, bytes in a channel, conversion
_PACKED = {
    **{
        name.format(8 * size): (channels, size, code)
        for name, (channels, code) in _FAMILIES.items()
        for size in (1, 2)
    },
    **dict.fromkeys(("yuyv", "yuv422_yuy2"), (2, 1, cv2.COLOR_YUV2BGR_YUY2)),
    **dict.fromkeys(("uyvy", "yuv422"), (2, 1, cv2.COLOR_YUV2BGR_UYVY)),
}
_PLANAR = {"nv12": cv2.COLOR_YUV2BGR_NV12, "nv21": cv2.COLOR_YUV2BGR_NV21}
VIDEO_CODECS = ("h264", "h265", "hevc", "av1", "vp8", "vp9", "theora")
_DEPTH = {"16uc1": "u2", "mono16": "u2", "32fc1": "f4"}
DEPTH_HEADER = 12  # bytes: a format number, and the two terms of the inverse depth


def decode_raw(
    data: Array, encoding: str, height: int, width: int, step: int, big_endian: bool = False
) -> Image:
    """Decode the bytes of a sensor_msgs/Image. For `bgr8` the result is a view, not a copy."""
    check_size(height, width)
    name = encoding.lower()
    if name in _PLANAR:
        if height % 2 or width % 2:
            raise VineSegError(f"{encoding} needs an even size, not {width}×{height}")
        if step * 2 == width * 3 and step * height == len(data):
            step = width  # some drivers count the colour plane into the step
        return cv2.cvtColor(_rows(data, height * 3 // 2, width, step), _PLANAR[name])
    if name not in _PACKED:
        raise VineSegError(f"the encoding {encoding!r} is not a known colour or grey encoding")

    channels, size, conversion = _PACKED[name]
    if channels == 2 and width % 2:
        raise VineSegError(f"{encoding} needs an even width, not {width}")
    rows = _rows(data, height, width * channels * size, step)
    if size == 2:
        rows = rows[:, 0 if big_endian else 1 :: 2]  # the high bytes
    pixels = rows.reshape(height, width, channels)
    return pixels if conversion is None else cv2.cvtColor(pixels, conversion)


def _rows(data: Array, count: int, length: int, step: int) -> Array:
    if step < length:
        raise VineSegError(f"the step is {step} bytes, but a row needs {length}")
    if len(data) < count * step:
        raise VineSegError(
            f"the image has {len(data)} bytes, but {count} rows of {step} need {count * step}"
        )
    return data[: count * step].reshape(count, step)[:, :length]


def decode_compressed(data: Array, description: str) -> Image:
    """Decode the bytes of a sensor_msgs/CompressedImage, given its `format`."""
    words = description.lower()
    if "compresseddepth" in words:
        raise VineSegError("the image is depth, not colour")
    if any(codec in words for codec in VIDEO_CODECS):
        raise VineSegError(
            f"{description} video is not supported; republish it as raw, JPEG or PNG images"
        )
    if words.startswith("bayer_") and words[6:10] in _BAYER and "compressed bgr" not in words:
        return cv2.cvtColor(decode_image(data.tobytes(), cv2.IMREAD_GRAYSCALE), _BAYER[words[6:10]])
    image = decode_image(data.tobytes())
    # image_transport's way of saying that the codec was given red first
    return cv2.cvtColor(image, cv2.COLOR_RGB2BGR) if "compressed rgb" in words else image


def decode_depth(
    data: Array, encoding: str, height: int, width: int, step: int, big_endian: bool = False
) -> Array:
    """The raw values of a depth Image, without a copy if it can. `metres` converts them."""
    check_size(height, width)
    if encoding.lower() not in _DEPTH:
        raise VineSegError(f"depth must be 16UC1 or 32FC1, not {encoding!r}")
    kind = np.dtype((">" if big_endian else "<") + _DEPTH[encoding.lower()])
    return np.ascontiguousarray(_rows(data, height, width * kind.itemsize, step)).view(kind)


def decode_compressed_depth(data: Array, description: str) -> Array:
    """The raw values of a depth CompressedImage: image_transport's `compressedDepth`, or a PNG."""
    if "rvl" in description.lower():
        raise VineSegError("RVL depth is not supported; set the transport's format to png")
    packed = data.tobytes()
    values = decode_image(
        packed if packed.startswith(b"\x89PNG") else packed[DEPTH_HEADER:], cv2.IMREAD_UNCHANGED
    )
    if values.ndim != 2 or values.dtype != np.uint16:
        raise VineSegError(f"{description!r} does not hold a 16-bit depth image")
    if "32fc1" not in description.lower():
        return values
    scale, offset = np.frombuffer(packed, "<f4", 2, 4)
    with np.errstate(all="ignore"):
        return np.where(values > 0, scale / (values.astype(np.float32) - offset), 0)


def metres(values: Array) -> Array:
    """Depth values as metres, with NaN where they are unknown. Whole numbers are millimetres."""
    scaled = values * (0.001 if values.dtype.kind == "u" else 1.0)
    return np.where((scaled > 0) & (scaled < np.inf), scaled, np.nan)
