"""One file of a bag, whole or damaged."""

import logging
from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from rosbags import rosbag1, rosbag2

from vine_seg_ros.recordings.bags.storage.mcap import scan_mcap
from vine_seg_ros.recordings.bags.storage.records import Channel, Losses, Record
from vine_seg_ros.recordings.bags.storage.ros1 import scan_ros1
from vine_seg_ros.recordings.bags.storage.sqlite import scan_sqlite, write_ahead_log
from vine_seg_ros.recordings.bags.storage.unpacking import plain_file

log = logging.getLogger(__name__)
SCANNERS = {".mcap": scan_mcap, ".db3": scan_sqlite, ".bag": scan_ros1, ".active": scan_ros1}


class Part:
    """One storage file, with its message counts and time span. It is closed between reads."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.counts: Counter[Channel] = Counter()
        self.start_ns = self.end_ns = 0
        self.damage = ""
        self._indexed = not write_ahead_log(path) and self._read_index()
        if not self._indexed:
            self.counts, self.start_ns, self.end_ns = Counter(), 2**63, 0
            for channel, time_ns, _ in self._scan():
                self.counts[channel] += 1
                self.start_ns, self.end_ns = min(self.start_ns, time_ns), max(self.end_ns, time_ns)

    def records(self, topics: Collection[str]) -> Iterator[Record]:
        """The messages of these topics. If reading by index fails, a scan supplies the rest."""
        if not any(channel.topic in topics for channel in self.counts):
            return
        given: Counter[str] = Counter()
        if self._indexed:
            try:
                with self._reader() as reader:
                    wanted = [each for each in reader.connections if each.topic in topics]
                    channels = {each.id: _channel(each) for each in wanted}
                    for connection, time_ns, data in reader.messages(wanted):
                        given[connection.topic] += 1
                        yield Record(channels[connection.id], time_ns, data)
                return
            except Exception as error:  # damage surfaces as whatever the storage or codec raises
                log.debug("%s is scanned: %s", self.path, error)
        known = self.damage
        for record in self._scan():
            if (topic := record.channel.topic) in topics:
                given[topic] -= 1
                if given[topic] < 0:
                    yield record
        if self.damage != known:
            log.warning("%s", self.damage)

    def _reader(self) -> rosbag1.Reader | rosbag2.Reader:
        path = plain_file(self.path)
        is_ros1 = SCANNERS[path.suffix.lower()] is scan_ros1
        return rosbag1.Reader(path) if is_ros1 else rosbag2.Reader(path)

    def _read_index(self) -> bool:
        path = plain_file(self.path)  # a full disk is no damage, so this is outside the `try`
        try:
            with self._reader() as opened:
                for each in opened.connections:
                    self.counts[_channel(each)] += each.msgcount
                self.start_ns, self.end_ns = opened.start_time, opened.end_time - 1
        except Exception as error:
            log.debug("%s is scanned: %s", path, error)
            return False
        return True

    def _scan(self) -> Iterator[Record]:
        path, losses, count = plain_file(self.path), Losses(), 0
        for record in SCANNERS[path.suffix.lower()](path, losses):
            count += 1
            yield record._replace(channel=_in_ros2_terms(record.channel))
        if losses.reasons:
            self.damage = (
                f"{self.path}: {'; '.join(sorted(losses.reasons))}. {count} messages are readable; "
                f"{losses.unreadable:,} bytes are lost, with whatever was recorded after the end"
            )


def _channel(connection: Any) -> Channel:
    encoding = getattr(connection.ext, "serialization_format", "ros1")
    return _in_ros2_terms(Channel(connection.topic, connection.msgtype, encoding))


def _in_ros2_terms(channel: Channel) -> Channel:
    kind = channel.type.replace("/", "/msg/") if channel.type.count("/") == 1 else channel.type
    return channel._replace(type=kind.replace("tf/msg/tfMessage", "tf2_msgs/msg/TFMessage"))
