"""Decompresses `.zstd` storage files to temporary copies, since SQLite cannot read a stream."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from vine_seg_ros.recordings.bags.storage.records import BLOCK, unpacked_blocks

KEPT_BYTES = 2**31  # of earlier copies; a bag is read more than once, but may be huge
_copies: dict[tuple[Path, int], tuple[TemporaryDirectory[str], Path]] = {}


def plain_file(path: Path) -> Path:
    """The file itself or, for a `.zstd`, a copy of as much of it as decompresses."""
    if path.suffix.lower() != ".zstd":
        return path
    key = path.resolve(), path.stat().st_mtime_ns
    if key not in _copies:
        while sum(copy.stat().st_size for _, copy in _copies.values()) > KEPT_BYTES:
            _copies.pop(next(iter(_copies)))[0].cleanup()  # a reader keeps what it has open
        folder = TemporaryDirectory(prefix="vine_seg_")
        copy = Path(folder.name, f"part{path.with_suffix('').suffix.lower()}")
        with path.open("rb") as packed, copy.open("wb") as plain:
            plain.writelines(unpacked_blocks("zstd", iter(partial(packed.read, BLOCK), b"")))
        _copies[key] = folder, copy
    return _copies[key][1]
