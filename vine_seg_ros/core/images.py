"""Image files, and the limit on an image's size."""

import re
from pathlib import Path

import cv2
import numpy as np

from vine_seg_ros.core.arrays import Array, Image
from vine_seg_ros.core.errors import VineSegError

IMAGE_SUFFIXES = frozenset({".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp"})
MAX_SIDE = 16384


def check_size(height: int, width: int) -> None:
    """Refuse an image that is empty or past the limit."""
    if not (0 < height <= MAX_SIDE and 0 < width <= MAX_SIDE):
        raise VineSegError(f"the image is {width}×{height}; each side must be from 1 to {MAX_SIDE}")


def decode_image(data: bytes, flags: int = cv2.IMREAD_COLOR) -> Image:
    """Decode a JPEG, PNG or the like, turned upright by its EXIF orientation."""
    buffer = np.frombuffer(data, np.uint8)
    if _is_cut_jpeg(data):
        raise VineSegError("the JPEG is cut short")
    try:
        image = cv2.imdecode(buffer, flags) if buffer.size else None
    except cv2.error as error:
        raise VineSegError(f"the image cannot be decoded: {error.err}") from error
    if image is None:
        raise VineSegError("the image is cut short, damaged or in an unknown format")
    check_size(*image.shape[:2])
    return image


def _is_cut_jpeg(data: bytes) -> bool:
    """OpenCV 4 makes up the rest of a cut JPEG, so look for the end marker after the headers."""
    if not data.startswith(b"\xff\xd8"):
        return False
    at = 2
    while data[at : at + 1] == b"\xff" and data[at + 1 : at + 2] not in (b"\xda", b"\xff"):
        at += 2 + int.from_bytes(data[at + 2 : at + 4], "big")  # may hold a whole thumbnail
    return data.rfind(b"\xff\xd9", at) < 0


def read_image(path: Path, flags: int = cv2.IMREAD_COLOR) -> Image:
    """Decode an image file; an error names it."""
    try:
        return decode_image(path.read_bytes(), flags)
    except (VineSegError, OSError) as error:
        raise VineSegError(f"{path}: {error}") from error


def write_image(path: Path, image: Array) -> None:
    """Encode an image in the format of the path's suffix."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(path.suffix, image)[1].tobytes())


def find_files(folder: Path, suffixes: frozenset[str] = IMAGE_SUFFIXES) -> list[Path]:
    """Files below a folder, without hidden ones, in natural order: 2.jpg comes before 10.jpg."""
    found = (
        path.relative_to(folder) for path in folder.rglob("*") if path.suffix.lower() in suffixes
    )
    visible = (path for path in found if not any(part.startswith(".") for part in path.parts))
    return [folder / path for path in sorted(visible, key=_natural_key)]


def _natural_key(path: Path) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(24), path.as_posix())
