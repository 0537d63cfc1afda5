"""A camera frame: its pixels, and where and when they were taken."""

from dataclasses import dataclass
from pathlib import Path

from vine_seg_ros.core.arrays import Image
from vine_seg_ros.core.errors import blaming
from vine_seg_ros.core.images import JPEG_MAGIC, decode_image
from vine_seg_ros.frames.camera_state import CameraState


@dataclass(frozen=True, eq=False)
class Frame:
    """One image. `name` is a file name relative to its recording; files have no `stamp_ns`."""

    image: Image
    name: str
    stamp_ns: int | None = None
    frame_id: str = "camera"
    index: int = 0  # in its recording
    jpeg: bytes | None = None  # the source's bytes, if it was a JPEG, to store without re-encoding
    camera_state: CameraState | None = None  # if it was asked for, and is known


def read_frame(path: Path, name: str, index: int = 0) -> Frame:
    """An image file as a frame."""
    with blaming(path):
        data = path.read_bytes()
        jpeg = data if data.startswith(JPEG_MAGIC) else None
        return Frame(decode_image(data), name, index=index, jpeg=jpeg)
