"""The topics of a bag that go with one camera."""

from posixpath import commonprefix, dirname

from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.messages.reading import CAMERA_INFO
from vine_seg_ros.recordings.bags.camera import BagCamera, image_topics


def info_topic(camera: BagCamera, wanted: str = "") -> str:
    """That of its CameraInfo."""
    topics = [topic for topic, kind in camera.bag.types.items() if kind == CAMERA_INFO]
    return _closest(camera, topics, wanted, "camera-info")


def depth_topic(camera: BagCamera, wanted: str = "") -> str:
    """That of its depth, by preference in its own optical frame; empty if the bag has none."""
    bag = camera.bag
    topics = [topic for topic, kind in image_topics(bag).items() if kind == "depth"]
    if not wanted and (image := bag.first(camera.topic)):
        aligned = [t for t in topics if bag.first(t).header.frame_id == image.header.frame_id]
        topics = aligned or topics
    return _closest(camera, topics, wanted, "depth") if topics or wanted else ""


def _closest(camera: BagCamera, topics: list[str], wanted: str, flag: str) -> str:
    """The topic that is named, or else the one whose name shares most with the images'."""
    images = camera.topic.removesuffix("/compressed")
    shared = {t: len(dirname(commonprefix([t, images]))) for t in topics}
    best = [t for t in topics if shared[t] == max(shared.values())]
    if wanted:
        best = [each for each in topics if each.strip("/") == wanted.strip("/")]
    best = [t for t in best if t.removesuffix("/compressedDepth") not in {*best} - {t}]
    if len(best) != 1:
        raise VineSegError(f"{camera.path}: choose --{flag} from: {', '.join(topics) or 'nothing'}")
    return best[0]
