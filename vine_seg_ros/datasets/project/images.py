"""A project's image files, named by their content, and the names that users see."""

import hashlib
import re
import shutil
from pathlib import Path, PurePosixPath

import cv2
import numpy as np

from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.core.files import replacing
from vine_seg_ros.core.images import upright_jpeg
from vine_seg_ros.frames.frame import Frame

DIGEST = re.compile(r"[0-9a-f]{32}\.(jpg|png)")
RESERVE = 2**27  # bytes that frames leave free, so that labels can still be saved
LONGEST_PART = 200  # bytes in one component of a path


def digest_of(frame: Frame) -> str:
    """The hash that names a frame's file. A JPEG's is of its bytes, since decoders differ."""
    if frame.jpeg and upright_jpeg(frame.jpeg):
        return hashlib.sha256(frame.jpeg).hexdigest()[:32] + ".jpg"
    digest = hashlib.sha256(repr(frame.image.shape).encode())
    digest.update(np.ascontiguousarray(frame.image).data)
    return digest.hexdigest()[:32] + ".png"


def image_path(folder: Path, digest: str) -> Path:
    """The path of a frame's file. The digest is checked, as the database may be anyone's."""
    if not DIGEST.fullmatch(digest):
        raise VineSegError(f"{folder} is damaged: {digest!r} is not the name of a frame's file")
    return folder / "frames" / digest[:2] / digest


def save_image(folder: Path, frame: Frame) -> str:
    """Keep a frame without loss: a JPEG as it came, anything else as a PNG. Returns its digest."""
    path = image_path(folder, digest := digest_of(frame))
    if not path.exists():
        if shutil.disk_usage(folder).free < RESERVE + frame.image.nbytes:
            raise VineSegError(f"the disk of {folder} is nearly full, so no frame is added")
        data = (
            frame.jpeg if path.suffix == ".jpg" else cv2.imencode(".png", frame.image)[1].tobytes()
        )
        with replacing(path) as scratch:
            scratch.write_bytes(data or b"")
    return digest


def safe_name(name: str, digest: str) -> str:
    """A relative path that stays inside any folder, with the suffix of the file's true format."""
    text = re.sub(r'[\x00-\x1f\x7f<>:"|?*\ud800-\udfff]', "_", name.replace("\\", "/"))
    parts = [each.lstrip(". ") for each in text.split("/") if each.strip(". ")][-6:] or ["frame"]
    path = PurePosixPath(*(each.encode()[-LONGEST_PART:].decode(errors="ignore") for each in parts))
    suffix = digest[-4:]
    if path.suffix.lower() in (suffix, ".jpeg" if suffix == ".jpg" else suffix):
        return str(path)
    return str(path.with_suffix(suffix))


def name_key(name: str) -> str:
    """A name without suffix and letter case. Names with one key could share a label file."""
    return name.rpartition(".")[0].casefold()
