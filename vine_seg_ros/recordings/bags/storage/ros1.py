"""Scans a ROS 1 bag that has no index. See wiki.ros.org/Bags/Format/2.0."""

from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

from vine_seg_ros.core.units import NANOSECONDS
from vine_seg_ros.recordings.bags.storage.records import (
    MOST_BYTES,
    Channel,
    Losses,
    Record,
    unpacked,
    written_size,
)

MAGIC = b"#ROSBAG V2.0\n"
MESSAGE, CHUNK, CONNECTION = b"\x02", b"\x05", b"\x07"
Fields = dict[bytes, bytes]


def scan_ros1(path: Path, losses: Losses) -> Iterator[Record]:
    """Every whole message, in the order of the file."""
    channels: dict[bytes, Channel] = {}
    size = path.stat().st_size
    with path.open("rb") as file:
        if file.read(len(MAGIC)) != MAGIC:
            losses.note("it is not a ROS 1 bag", size)
            return
        read = file.tell()
        for header, data in _records(file, written_size(file), inside=False):
            read = file.tell()
            connection, time = header.get(b"conn", b""), header.get(b"time", b"")
            if header[b"op"] == CONNECTION:
                topic, kind = header.get(b"topic", b""), _fields(data).get(b"type", b"")
                channels[connection] = Channel(_text(topic), _text(kind), "ros1")
            elif header[b"op"] == MESSAGE and connection in channels:
                time_ns = _number(time[:4]) * NANOSECONDS + _number(time[4:8])
                yield Record(channels[connection], time_ns, data)
        losses.note("it is cut off or damaged", size - read)


def _records(stream: BinaryIO, end: int, inside: bool) -> Iterator[tuple[Fields, bytes]]:
    """Whole records, with each chunk replaced by those inside it."""
    while (length := _number(stream.read(4))) <= min(end - stream.tell(), MOST_BYTES):
        header = _fields(stream.read(length))
        length, left = _number(stream.read(4)), end - stream.tell()
        if b"op" not in header or left < 0:
            return
        if header[b"op"] == CHUNK and not inside:
            codec = _text(header.get(b"compression", b""))
            if codec != "none":  # else its records simply follow
                # The recorder fills in a chunk's length when it closes the chunk.
                content = unpacked(codec, stream.read(min(length or left, left, MOST_BYTES)))
                yield from _records(BytesIO(content), len(content), inside=True)
        elif length > min(left, MOST_BYTES):
            return
        else:
            yield header, stream.read(length)


def _fields(data: bytes) -> Fields:
    stream, fields = BytesIO(data), {}
    while field := stream.read(_number(stream.read(4))):
        name, _, fields[name] = field.partition(b"=")
    return fields


def _number(data: bytes) -> int:
    return int.from_bytes(data, "little")


def _text(data: bytes) -> str:
    return data.decode(errors="replace")
