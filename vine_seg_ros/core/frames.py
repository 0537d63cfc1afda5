"""An image with its origin."""

from dataclasses import dataclass

from vine_seg_ros.core.arrays import Image
from vine_seg_ros.core.outlook import Outlook

NANOSECONDS = 10**9  # in a second


@dataclass(frozen=True, eq=False)
class Frame:
    """`name` is a file name relative to the recording; `stamp_ns` is known in bags alone."""

    image: Image
    name: str
    stamp_ns: int | None = None
    frame_id: str = "camera"
    index: int = 0  # in its recording
    jpeg: bytes | None = None  # the source's own bytes, if they are a JPEG of just these pixels
    outlook: Outlook | None = None  # if it was asked for, and is known
