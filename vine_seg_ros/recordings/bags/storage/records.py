"""The records that the scanners yield, and the decompression that they share."""

import bz2
import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, BinaryIO, NamedTuple

from lz4.frame import LZ4FrameDecompressor

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
MOST_BYTES = 2**30  # of a message or a chunk
BLOCK = 2**16
DECOMPRESSORS: dict[str, Any] = {
    "zstd": zstd.ZstdDecompressor,
    "lz4": LZ4FrameDecompressor,
    "bz2": bz2.BZ2Decompressor,
}
CODEC_ERRORS = (zstd.ZstdError, RuntimeError, OSError, EOFError)


class Channel(NamedTuple):
    """A topic, with its message type and its serialisation, such as `cdr` or `ros1`."""

    topic: str
    type: str
    encoding: str


class Record(NamedTuple):
    """A message as it was stored."""

    channel: Channel
    time_ns: int  # when it was recorded
    data: bytes


@dataclass
class Losses:
    """What a scan could not read."""

    unreadable: int = 0  # bytes
    reasons: set[str] = field(default_factory=set)

    def note(self, reason: str, size: int = 0) -> None:
        """Record a reason, and the number of bytes that were lost to it."""
        self.unreadable += size
        self.reasons.add(reason)


def written_size(file: BinaryIO) -> int:
    """A file's size without the trailing zeros that a power loss leaves. It does not seek."""
    end = os.fstat(file.fileno()).st_size
    while end:
        start = max(end - BLOCK, 0)
        if kept := len(os.pread(file.fileno(), end - start, start).rstrip(b"\0")):
            return start + kept
        end = start
    return 0


def unpacked_blocks(codec: str, blocks: Iterator[bytes]) -> Iterator[bytes]:
    """Decompress in pieces of bounded size, and stop quietly where the data is cut or damaged."""
    decompressor = DECOMPRESSORS[codec]()
    try:
        for block in blocks:
            while block or not decompressor.needs_input:
                yield decompressor.decompress(block, 64 * BLOCK)
                block = b""
                if decompressor.eof:  # another stream may follow
                    block, decompressor = decompressor.unused_data, DECOMPRESSORS[codec]()
    except CODEC_ERRORS:
        return


def unpacked(codec: str, data: bytes) -> bytes:
    """Decompress a chunk or message, or its readable start. Empty if it exceeds `MOST_BYTES`."""
    if codec in ("", "none"):
        return data
    pieces, size = [], 0
    if codec in DECOMPRESSORS:
        blocks = (data[start : start + BLOCK] for start in range(0, len(data), BLOCK))
        for piece in unpacked_blocks(codec, blocks):
            if (size := size + len(piece)) > MOST_BYTES:
                return b""
            pieces.append(piece)
    return b"".join(pieces)
