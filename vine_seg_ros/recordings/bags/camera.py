"""One camera of a bag, as a recording."""

from collections.abc import Container, Iterator

from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.core.pixels import VIDEO_CODECS
from vine_seg_ros.frames.frame import Frame
from vine_seg_ros.messages.reading import COMPRESSED, RAW, decode_frame, encoding_of
from vine_seg_ros.recordings.bags.bag import Bag, StoredMessage
from vine_seg_ros.recordings.recording import numbered

DEPTH_WORDS = ("16uc1", "32fc1", "compresseddepth")
GREY_WORDS = ("mono", "uc1")
VIDEO_TYPES = ("FFMPEGPacket", "CompressedVideo", "theora_image_transport/msg/Packet")


class BagCamera:
    """A `Recording` of one image topic: the one named, or else the only colour one."""

    def __init__(self, bag: Bag, topic: str | None = None) -> None:
        self.bag, self.path = bag, bag.path
        self.topic = _choose(bag, topic)
        count = bag.counts[self.topic]
        self.count: int | None = count
        self.rate = min(max((count - 1) / bag.seconds, 1.0), 240.0) if bag.seconds else 1.0

    def read(self, only: Container[int] | None = None) -> Iterator[Frame | VineSegError]:
        for index, stored in enumerate(self.bag.messages([self.topic])):
            if only is None or index in only:
                yield self.frame(index, stored)

    def frame(self, index: int, stored: StoredMessage) -> Frame | VineSegError:
        """Decode one of the topic's messages. An error is returned, not raised."""
        try:
            return decode_frame(stored.parse(), numbered(self.path, index), index)
        except VineSegError as error:
            return VineSegError(f"{self.path}, {self.topic}, message {index + 1}: {error}")


def image_topics(bag: Bag) -> dict[str, str]:
    """What each image topic holds: `colour`, `grey`, `depth` or `video`."""
    kinds = {}
    for topic in sorted(bag.types):
        if bag.types[topic] in (RAW, COMPRESSED) and bag.counts[topic]:
            message = bag.first(topic)
            words = "" if message is None else encoding_of(message).lower()
            named = (("depth", DEPTH_WORDS), ("video", VIDEO_CODECS), ("grey", GREY_WORDS))
            kinds[topic] = next(
                (kind for kind, signs in named if any(sign in words for sign in signs)), "colour"
            )
    return kinds


def cameras_of(bag: Bag) -> list[str]:
    """The topics to use when none is named: the colour ones, or else grey, or else video."""
    topics = [topic for topic, kind in bag.types.items() if kind in (RAW, COMPRESSED)]
    if len(topics) == 1:
        return [topic for topic in topics if bag.counts[topic]]
    kinds = image_topics(bag)
    for wanted in ("colour", "grey", "video"):
        found = [topic for topic, kind in kinds.items() if kind == wanted]
        # A camera that is recorded both raw and compressed counts once. Our overlay is no camera.
        found = [
            each for each in found if each.removesuffix("/compressed") not in {*found} - {each}
        ]
        if found:
            return [each for each in found if not each.endswith("/overlay")] or found
    return []


def _choose(bag: Bag, wanted: str | None) -> str:
    topics = sorted(
        topic
        for topic, kind in bag.types.items()
        if kind in (RAW, COMPRESSED) and bag.counts[topic]
    )
    if wanted:
        candidates = [topic for topic in topics if topic.strip("/") == wanted.strip("/")]
    else:
        candidates = cameras_of(bag)
    if len(candidates) == 1:
        return candidates[0]
    if not candidates:
        _refuse_video(bag, wanted)
    if not topics:
        listing = ", ".join(f"{topic} ({kind})" for topic, kind in bag.types.items())
        raise VineSegError(f"{bag.path} has no Image or CompressedImage messages, but {listing}")
    problem = f"has no images on {wanted}" if wanted else "has several image topics"
    raise VineSegError(f"{bag.path} {problem}; choose one with --topic: {', '.join(topics)}")


def _refuse_video(bag: Bag, wanted: str | None) -> None:
    """Raise if the topic is encoded video. Its type is unknown, but a packet names its codec."""
    for topic, kind in bag.types.items():
        if kind.endswith(VIDEO_TYPES) and (wanted or topic).strip("/") == topic.strip("/"):
            for stored in bag.messages([topic]):
                text = f"{kind}{stored.data[:200]!r}{stored.data[-20:]!r}".lower().replace(
                    "x26", "h26"
                )
                codec = next((each for each in VIDEO_CODECS if each in text), "encoded")
                raise VineSegError(
                    f"{bag.path}: {topic} is {codec} video ({kind}), which is not supported; "
                    "republish it as raw, JPEG or PNG images"
                )
