"""A ROS 1 or ROS 2 bag: the messages of all its files, on one timeline."""

import heapq
import logging
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rosbags.serde import SerdeError

from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.core.files import read_yaml
from vine_seg_ros.core.units import NANOSECONDS
from vine_seg_ros.recordings.bags.files import bag_files, bag_path
from vine_seg_ros.recordings.bags.storage.part import Part
from vine_seg_ros.recordings.bags.storage.records import ZSTD_MAGIC, Record, unpacked
from vine_seg_ros.recordings.bags.types import standard_types

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class StoredMessage:
    """A message that has not been parsed yet."""

    topic: str
    type: str
    time_ns: int  # when it was recorded
    data: bytes
    encoding: str

    @property
    def cdr(self) -> bytes:
        """Its bytes as ROS 2 sends them."""
        if self.encoding == "cdr":
            return self.data
        with suppress(SerdeError, KeyError):
            if self.encoding == "ros1":
                return bytes(standard_types().ros1_to_cdr(self.data, self.type))
        raise VineSegError(f"its {self.type} is damaged, or not that of ROS 2")

    def parse(self) -> Any:
        """The message. Only standard types are known, whatever definitions the bag carries."""
        try:
            return standard_types().deserialize_cdr(self.cdr, self.type)
        except (SerdeError, KeyError, ValueError, IndexError, AssertionError) as error:
            raise VineSegError(f"the message is damaged: {error}") from error


class Bag:
    """A bag opened for reading. It needs no metadata.yaml, and never writes to the source."""

    def __init__(self, path: Path) -> None:
        self.path = bag_path(path)
        parts = [Part(each) for each in bag_files(path)]
        self._parts = sorted(
            (each for each in parts if each.counts.total()), key=lambda part: part.start_ns
        )
        self.files = len(parts)
        self.types: dict[str, str] = {}
        self.counts: Counter[str] = Counter()
        for channel, count in (each for part in parts for each in part.counts.items()):
            self.types[channel.topic] = channel.type
            self.counts[channel.topic] += count
        self._all_parts, self._shortfall = parts, self._compared_with_metadata()
        if not self._parts:
            raise VineSegError("; ".join(self.damage) or f"{self.path} holds no message")
        for each in self.damage:
            log.warning("%s", each)

    @property
    def damage(self) -> list[str]:
        """Messages on what is known to be lost. Reading the bag can reveal more."""
        return [each.damage for each in self._all_parts if each.damage] + self._shortfall

    @property
    def seconds(self) -> float:
        """The time from the first message to the last."""
        return (max(each.end_ns for each in self._parts) - self._parts[0].start_ns) / NANOSECONDS

    def messages(self, topics: Collection[str]) -> Iterator[StoredMessage]:
        """These topics' messages in time order. Only files that overlap in time are both open."""
        runs: list[list[Part]] = []
        for part in self._parts:
            if runs and part.start_ns < max(each.end_ns for each in runs[-1]):
                runs[-1].append(part)
            else:
                runs.append([part])
        for run in runs:
            records: Iterator[Record] = heapq.merge(
                *(part.records(topics) for part in run), key=lambda record: record.time_ns
            )
            for channel, time_ns, data in records:
                if data.startswith(ZSTD_MAGIC) and channel.encoding == "cdr":
                    data = unpacked("zstd", data)
                yield StoredMessage(channel.topic, channel.type, time_ns, data, channel.encoding)

    def first(self, topic: str) -> Any:
        """The topic's first message that parses, or None."""
        for stored in self.messages([topic]):
            with suppress(VineSegError):
                return stored.parse()
        return None

    def _compared_with_metadata(self) -> list[str]:
        try:
            content = read_yaml(self.path / "metadata.yaml")
            declared = int(content["rosbag2_bagfile_information"]["message_count"])
        except (VineSegError, KeyError, TypeError, ValueError, OverflowError):
            return []
        if (lost := declared - self.counts.total()) <= 0:
            return []
        return [f"{self.path}: {lost} of the {declared} messages in metadata.yaml are lost"]
