"""An image with its origin."""

from dataclasses import dataclass
from pathlib import Path

from vine_seg_ros.core.arrays import Image
from vine_seg_ros.core.errors import blaming
from vine_seg_ros.core.images import JPEG_MAGIC, decode_image
from vine_seg_ros.frames.camera_state import CameraState


@dataclass(frozen=True, eq=False)
class Frame:
    """`name` is a file name relative to the recording; `stamp_ns` is known in bags alone."""

    image: Image
    name: str
    stamp_ns: int | None = None
    frame_id: str = "camera"
    index: int = 0  # in its recording
    jpeg: bytes | None = None  # the source's own bytes, if they are a JPEG of just these pixels
    camera_state: CameraState | None = None  # if it was asked for, and is known


def read_frame(path: Path, name: str, index: int = 0) -> Frame:
    """An image file as a frame."""
    with blaming(path):
        data = path.read_bytes()
        jpeg = data if data.startswith(JPEG_MAGIC) else None
        return Frame(decode_image(data), name, index=index, jpeg=jpeg)
