"""Finds the CameraInfo and depth topics that belong to a bag's image topic."""

from posixpath import commonprefix, dirname

from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.messages.reading import CAMERA_INFO
from vine_seg_ros.recordings.bags.camera import BagCamera, image_topics


def info_topic(camera: BagCamera, wanted: str = "") -> str:
    """The camera's CameraInfo topic: `wanted`, or else the closest by name."""
    topics = [topic for topic, kind in camera.bag.types.items() if kind == CAMERA_INFO]
    return _closest(camera, topics, wanted, "camera-info")


def depth_topic(camera: BagCamera, wanted: str = "") -> str:
    """Its depth topic: `wanted`, or else by preference one in its optical frame; empty if none."""
    bag = camera.bag
    topics = [topic for topic, kind in image_topics(bag).items() if kind == "depth"]
    if not wanted and (image := bag.first(camera.topic)):
        aligned = [t for t in topics if bag.first(t).header.frame_id == image.header.frame_id]
        topics = aligned or topics
    return _closest(camera, topics, wanted, "depth") if topics or wanted else ""


def _closest(camera: BagCamera, topics: list[str], wanted: str, flag: str) -> str:
    """`wanted`, or else the topic that shares the longest namespace with the image topic."""
    images = camera.topic.removesuffix("/compressed")
    shared = {t: len(dirname(commonprefix([t, images]))) for t in topics}
    best = [t for t in topics if shared[t] == max(shared.values())]
    if wanted:
        best = [each for each in topics if each.strip("/") == wanted.strip("/")]
    # Depth that is recorded both raw and compressed counts once.
    best = [t for t in best if t.removesuffix("/compressedDepth") not in {*best} - {t}]
    if len(best) != 1:
        raise VineSegError(f"{camera.path}: choose --{flag} from: {', '.join(topics) or 'nothing'}")
    return best[0]
