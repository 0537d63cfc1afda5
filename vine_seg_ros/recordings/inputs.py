"""Recognises what kind of recording a path is, and opens it."""

from pathlib import Path

from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.core.images import IMAGE_SUFFIXES, find_files
from vine_seg_ros.recordings.bags.files import bag_files
from vine_seg_ros.recordings.recording import Recording
from vine_seg_ros.recordings.stills import Stills
from vine_seg_ros.recordings.video import VIDEO_SUFFIXES, Video


def open_recording(path: Path, topic: str | None = None) -> Recording:
    """Open a bag, a video, a folder of images or one image. `topic` applies to bags."""
    if not path.exists():
        raise VineSegError(f"{path} does not exist")
    suffix = "" if path.is_dir() else path.suffix.lower()
    if bag_files(path):
        from vine_seg_ros.recordings.bags.bag import Bag  # rosbags is slow to import
        from vine_seg_ros.recordings.bags.camera import BagCamera

        return BagCamera(Bag(path), topic)
    if (path / "metadata.yaml").is_file() and not find_files(path):
        raise VineSegError(f"{path} has a metadata.yaml, but its .db3 or .mcap files are missing")
    if suffix in VIDEO_SUFFIXES:
        return Video(path)
    if suffix in IMAGE_SUFFIXES or path.is_dir():
        return Stills(path)
    raise VineSegError(f"{path} is not a bag, a video or an image, by its name")
