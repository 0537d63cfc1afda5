"""Reading, writing and finding image files, within the limit on an image's size."""

import re
import warnings
from io import BytesIO
from pathlib import Path, PurePath
from typing import IO

import cv2
import numpy as np
import PIL.Image

from vine_seg_ros.core.arrays import Array, Image, Shape
from vine_seg_ros.core.errors import VineSegError, blaming

IMAGE_SUFFIXES = frozenset({".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp"})
MAX_SIDE = 16384
JPEG_MAGIC = b"\xff\xd8"
ORIENTATION = 0x0112  # the EXIF tag; with a value from 5 to 8, width and height are swapped


def check_size(height: int, width: int) -> None:
    """Refuse an image that is empty or past the limit."""
    if not (0 < height <= MAX_SIDE and 0 < width <= MAX_SIDE):
        raise VineSegError(f"the image is {width}×{height}; each side must be from 1 to {MAX_SIDE}")


def _header(file: IO[bytes]) -> tuple[Shape, int] | None:
    """The upright size and the EXIF orientation, without decoding; None if Pillow cannot tell."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            header = PIL.Image.open(file)
            # For a PNG, Pillow's own method would decode it all to look for EXIF at the end.
            orientation = PIL.Image.Image.getexif(header).get(ORIENTATION, 1)
    except PIL.Image.DecompressionBombError as error:
        raise VineSegError("the image is past the limit of 178 megapixels") from error
    except (OSError, ValueError, SyntaxError):
        return None
    check_size(header.height, header.width)
    on_its_side = (
        orientation in (5, 6, 7, 8) and header.format != "TIFF"
    )  # Pillow has turned a TIFF
    return (header.size if on_its_side else header.size[::-1]), orientation


def image_shape(path: Path) -> Shape:
    """The height and width that `read_image` would give, from the file's header if possible."""
    with blaming(path), path.open("rb") as file:
        header = _header(file)
    return header[0] if header else read_image(path).shape[:2]


def upright_jpeg(data: bytes) -> bool:
    """Whether the bytes are a JPEG that needs no EXIF rotation, so every program shows it alike."""
    header = _header(BytesIO(data)) if data.startswith(JPEG_MAGIC) else None
    return header is not None and header[1] in (0, 1)


def decode_image(data: bytes, flags: int = cv2.IMREAD_COLOR) -> Image:
    """Decode a JPEG, PNG or the like, turned upright by its EXIF orientation."""
    buffer = np.frombuffer(data, np.uint8)
    if _is_cut_jpeg(data):
        raise VineSegError("the JPEG is cut short")
    _header(BytesIO(data))  # refuses a size past the limit before OpenCV allocates it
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
    if not data.startswith(JPEG_MAGIC):
        return False
    at = 2
    while data[at : at + 1] == b"\xff" and data[at + 1 : at + 2] not in (b"\xda", b"\xff"):
        at += 2 + int.from_bytes(data[at + 2 : at + 4], "big")  # may hold a whole thumbnail
    return data.rfind(b"\xff\xd9", at) < 0


def read_image(path: Path, flags: int = cv2.IMREAD_COLOR) -> Image:
    """Decode an image file; an error names it."""
    with blaming(path):
        return decode_image(path.read_bytes(), flags)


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
    return [folder / path for path in sorted(visible, key=natural_key)]


def natural_key(path: PurePath) -> str:
    """A sort key that orders the numbers in a name by their value."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(24), path.as_posix())
