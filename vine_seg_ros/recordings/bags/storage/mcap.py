"""Scans an MCAP file from its start, without the index at its end. See mcap.dev/spec."""

import os
import struct
import zlib
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

from vine_seg_ros.recordings.bags.storage.records import (
    MOST_BYTES,
    Channel,
    Losses,
    Record,
    unpacked,
    written_size,
)

MAGIC = b"\x89MCAP0\r\n"
SCHEMA, CHANNEL, MESSAGE, CHUNK, DATA_END = 3, 4, 5, 6, 15
RECORD, MESSAGE_HEAD, CHUNK_HEAD = (struct.Struct(each) for each in ("<BQ", "<HIQQ", "<QQQI"))


def scan_mcap(path: Path, losses: Losses) -> Iterator[Record]:
    """Every whole message, in the order of the file."""
    types: dict[int, str] = {}
    channels: dict[int, Channel] = {}
    with path.open("rb") as file:
        if file.read(len(MAGIC)) != MAGIC:
            losses.note("it is not an MCAP file", path.stat().st_size)
            return
        for kind, body in _opened_chunks(file, losses):
            try:
                if kind == MESSAGE:
                    number, _, time_ns, _ = MESSAGE_HEAD.unpack_from(body)
                    yield Record(channels[number], time_ns, body[MESSAGE_HEAD.size :])
                elif kind == SCHEMA:
                    number = _number(fields := BytesIO(body))
                    types[number] = _text(fields)
                elif kind == CHANNEL:
                    number, schema = _number(fields := BytesIO(body)), _number(fields)
                    channels[number] = Channel(_text(fields), types.get(schema, ""), _text(fields))
            except (struct.error, KeyError):
                losses.note("it has damaged records", len(body))


def _opened_chunks(file: BinaryIO, losses: Losses) -> Iterator[tuple[int, bytes]]:
    """The whole records of the data section, with each chunk replaced by those inside it."""
    end, size = written_size(file), os.fstat(file.fileno()).st_size
    good = file.tell()
    for kind, body, whole in _records(file, end):
        if kind == DATA_END:
            return
        if kind == CHUNK and len(body) > CHUNK_HEAD.size:
            yield from _chunk(body, whole, losses)
        elif whole:
            yield kind, body
        good = file.tell() if whole or kind == CHUNK else good
    losses.note("it is cut off", size - good)


def _records(stream: BinaryIO, end: int) -> Iterator[tuple[int, bytes, bool]]:
    """Each record's kind and body, and whether the body is all there."""
    while (left := end - stream.tell() - RECORD.size) >= 0:
        kind, length = RECORD.unpack(stream.read(RECORD.size))
        if not kind or min(length, left) > MOST_BYTES:
            return
        yield kind, stream.read(min(length, left)), length <= left


def _chunk(body: bytes, whole: bool, losses: Losses) -> Iterator[tuple[int, bytes]]:
    fields = BytesIO(body)
    _, _, size, checksum = CHUNK_HEAD.unpack(fields.read(CHUNK_HEAD.size))
    codec = _text(fields)
    content = unpacked(codec, body[fields.tell() + 8 :])
    trusted = not (whole and checksum and zlib.crc32(content) != checksum)
    read = 0
    for kind, record, complete in _records(BytesIO(content), len(content)):
        # Of a chunk that fails its checksum, later chunks still need the definitions.
        if complete and (trusted or kind != MESSAGE):
            read += RECORD.size + len(record)
            yield kind, record
    if read < size:
        lost = (size if whole else len(content)) - read
        losses.note("it has damaged chunks" if whole else "it is cut off", min(lost, len(body)))


def _number(fields: BytesIO, size: int = 2) -> int:
    return int.from_bytes(fields.read(size), "little")


def _text(fields: BytesIO) -> str:
    return fields.read(_number(fields, 4)).decode(errors="replace")
