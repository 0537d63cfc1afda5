"""ROS 1 and ROS 2 bags, through rosbags."""

import logging
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from rosbags.highlevel import AnyReader, AnyReaderError
from rosbags.interfaces import Connection
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_typestore
from rosbags.typesys.store import Typestore

from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.core.frames import NANOSECONDS, Frame
from vine_seg_ros.messages.reading import COMPRESSED, RAW, image_of, stamp_of
from vine_seg_ros.recordings.recording import numbered

log = logging.getLogger(__name__)
DEPTH_WORDS = ("16uc1", "32fc1", "compresseddepth")
GREY_WORDS = ("mono", "uc1")


@cache
def standard_types() -> Typestore:
    """For bags that carry no definitions. The image types are the same in every distribution."""
    return get_typestore(Stores.ROS2_HUMBLE)


@dataclass(frozen=True)
class Stored:
    """A message as ROS 2 sends it."""

    topic: str
    type: str
    time_ns: int  # when it was recorded
    cdr: bytes


class Bag:
    """A `Recording` of one image topic: the one named, or else the only colour one."""

    def __init__(self, path: Path, topic: str | None = None) -> None:
        self.path = path
        with self._opened() as reader:
            self.types = {each.topic: each.msgtype for each in reader.connections}
            self.topic = self._choose(reader, topic)
            self.count: int | None = sum(
                each.msgcount for each in _connections(reader, [self.topic])
            )
            seconds = reader.duration / NANOSECONDS
            self.rate = min(max((self.count - 1) / seconds, 1.0), 240.0) if seconds else 1.0

    @contextmanager
    def _opened(self) -> Iterator[AnyReader]:
        try:
            with AnyReader([self.path], default_typestore=standard_types()) as reader:
                yield reader
        except VineSegError:
            raise
        except Exception as error:  # damage surfaces as whatever the storage or the codec raises
            raise VineSegError(f"{self.path} cannot be read as a bag: {error}") from error

    def _choose(self, reader: AnyReader, wanted: str | None) -> str:
        topics = sorted(
            {
                each.topic
                for each in reader.connections
                if each.msgtype in (RAW, COMPRESSED) and each.msgcount
            }
        )
        if wanted:
            candidates = [topic for topic in topics if topic.strip("/") == wanted.strip("/")]
        else:
            kinds = {topic: _encoding(reader, topic) for topic in topics} if len(topics) > 1 else {}
            pictures = [
                each
                for each in topics
                if not any(word in kinds.get(each, "") for word in DEPTH_WORDS)
            ]
            colour = [
                each
                for each in pictures
                if not any(word in kinds.get(each, "") for word in GREY_WORDS)
            ]
            # A camera recorded both raw and compressed is still one camera.
            candidates = [
                each
                for each in colour or pictures
                if each.removesuffix("/compressed") not in set(topics) - {each}
            ]
        if len(candidates) == 1:
            return candidates[0]
        if not topics:
            listing = (
                ", ".join(f"{topic} ({kind})" for topic, kind in self.types.items()) or "nothing"
            )
            raise VineSegError(
                f"{self.path} has no Image or CompressedImage messages, but {listing}"
            )
        problem = f"has no images on {wanted}" if wanted else "has several image topics"
        raise VineSegError(f"{self.path} {problem}; choose one with --topic: {', '.join(topics)}")

    def read(self) -> Iterator[Frame | VineSegError]:
        with self._opened() as reader:
            for index, (connection, _, data) in enumerate(
                reader.messages(_connections(reader, [self.topic]))
            ):
                try:
                    message: Any = reader.deserialize(data, connection.msgtype)
                    yield Frame(
                        image_of(message),
                        numbered(self.path, index),
                        stamp_of(message),
                        message.header.frame_id,
                    )
                except (VineSegError, AnyReaderError) as error:
                    yield VineSegError(f"{self.topic}, message {index + 1}: {error}")

    def messages(self, topics: Collection[str]) -> Iterator[Stored]:
        """The messages of these topics in time order, those of ROS 1 converted."""
        unlike: set[str] = set()
        with self._opened() as reader:
            for connection, time_ns, data in reader.messages(_connections(reader, topics)):
                try:
                    cdr = (
                        data
                        if reader.is2
                        else standard_types().ros1_to_cdr(data, connection.msgtype)
                    )
                except (SerdeError, KeyError):
                    if connection.topic not in unlike:
                        log.warning("%s is left out: its type differs in ROS 2", connection.topic)
                    unlike.add(connection.topic)
                else:
                    yield Stored(connection.topic, connection.msgtype, time_ns, bytes(cdr))


def _connections(reader: AnyReader, topics: Collection[str]) -> list[Connection]:
    return [each for each in reader.connections if each.topic in topics]


def _encoding(reader: AnyReader, topic: str) -> str:
    connection, _, data = next(reader.messages(_connections(reader, [topic])))
    message: Any = reader.deserialize(data, connection.msgtype)
    return str(message.encoding if connection.msgtype == RAW else message.format).lower()
