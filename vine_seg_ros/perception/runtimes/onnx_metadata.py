"""Reads the metadata of an ONNX file or an engine, without any ONNX library.

A Jetson has TensorRT alone, and its parser drops it; class names must not depend on the runtime.
"""

import json
from collections.abc import Iterator
from pathlib import Path

METADATA_PROPS, KEY, VALUE = 14, 1, 2  # field numbers in onnx.proto


def read_metadata(path: Path) -> dict[str, str]:
    """The metadata of a file that a runtime has already accepted."""
    data = path.read_bytes()
    if path.suffix.lower() == ".engine":
        return split_engine(data)[0]
    entries = (
        dict(_fields(entry))
        for number, entry in _fields(memoryview(data))
        if number == METADATA_PROPS
    )
    return {
        str(entry.get(KEY, b""), "utf-8"): str(entry.get(VALUE, b""), "utf-8") for entry in entries
    }


def split_engine(data: bytes) -> tuple[dict[str, str], bytes]:
    """Ultralytics puts a length and that much JSON in front of its engines."""
    end = 4 + int.from_bytes(data[:4], "little")
    if data[4:5] != b"{" or end > len(data):
        return {}, data
    return {key: str(value) for key, value in json.loads(data[4:end]).items()}, data[end:]


def _fields(message: memoryview) -> Iterator[tuple[int, memoryview]]:
    """A protobuf message's length-delimited fields. An ONNX model's others are all integers."""
    at = 0
    while at < len(message):
        tag, at = _varint(message, at)
        value, at = _varint(message, at)
        if tag & 7 == 2:
            yield tag >> 3, message[at : at + value]
            at += value


def _varint(message: memoryview, at: int) -> tuple[int, int]:
    value = shift = 0
    while True:
        value |= (message[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
        if message[at - 1] < 0x80:
            return value, at
