"""Scans the pages of a .db3 that SQLite refuses. See sqlite.org/fileformat2.html.

SQL cannot do this: a table's inner pages may lie beyond the cut, and hide rows before it.
"""

import os
import struct
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from vine_seg_ros.recordings.bags.storage.records import MOST_BYTES, Channel, Losses, Record

MAGIC = b"SQLite format 3\0"
TABLE_LEAF = b"\x0d"
INTEGER_SIZES = {1: 1, 2: 2, 3: 3, 4: 4, 5: 6, 6: 8, 7: 8}  # by serial type
CELL_ERRORS = (IndexError, ValueError, struct.error)


class _Cell(NamedTuple):
    row: int
    size: int  # of the row's record
    start: bytes  # the part of it that is on the leaf
    overflow: int  # the page on which it goes on


class _Pages:
    """The file's pages, or their newer copies in the write-ahead log."""

    def __init__(self, file: BinaryIO, log: BinaryIO | None) -> None:
        header = file.read(100)
        self.size = int.from_bytes(header[16:18], "big")
        self.size = 65536 if self.size == 1 else self.size
        if not header.startswith(MAGIC) or self.size < 512:
            raise ValueError("it is not an SQLite database")
        self._file, self._log = file, log
        self._logged: dict[int, int] = {}
        if log and len(salt := log.read(32)[16:24]) == 8:
            end = os.fstat(log.fileno()).st_size
            for at in range(32, end - self.size - 23, self.size + 24):
                frame = os.pread(log.fileno(), 24, at)
                if frame[8:16] == salt:  # other frames are left from before a checkpoint
                    self._logged[int.from_bytes(frame[:4], "big")] = at + 24
        stored = os.fstat(file.fileno()).st_size // self.size
        self.numbers = sorted({*range(2, stored + 1), *self._logged} - {0, 1})
        self.missing = int.from_bytes(self.read(1)[28:32], "big") - 1 - len(self.numbers)

    def read(self, number: int, size: int | None = None) -> bytes:
        if self._log and number in self._logged:
            return os.pread(self._log.fileno(), size or self.size, self._logged[number])
        return os.pread(self._file.fileno(), size or self.size, (number - 1) * self.size)


def write_ahead_log(path: Path) -> Path | None:
    """The log that an unclosed database has beside it, if it holds anything."""
    log = path.with_name(f"{path.name}-wal")
    return log if log.is_file() and log.stat().st_size else None


def scan_sqlite(path: Path, losses: Losses) -> Iterator[Record]:
    """Every whole message, in time order."""
    with ExitStack() as stack:
        log = write_ahead_log(path)
        try:
            pages = _Pages(
                stack.enter_context(path.open("rb")),
                stack.enter_context(log.open("rb")) if log else None,
            )
        except ValueError as error:
            losses.note(str(error), path.stat().st_size)
            return
        if pages.missing > 0:
            losses.note("it is cut off", pages.missing * pages.size)
        channels, places = _index(pages)
        if max(places, default=0) > len(places):
            losses.note(f"{max(places) - len(places)} messages are missing in between")
        for time_ns, _, page, slot in sorted(places.values()):
            cell = _cell(pages.read(page), slot)
            try:
                _, topic, _, data = _values(_whole(pages, cell))
                yield Record(channels[topic], time_ns, data)
            except (*CELL_ERRORS, KeyError):
                if pages.missing <= 0:
                    losses.note("it has damaged rows", min(cell.size, path.stat().st_size))


def _index(pages: _Pages) -> tuple[dict[int, Channel], dict[int, tuple[int, int, int, int]]]:
    """The topics, and each message's time, row, page and slot. Column types identify the table."""
    channels, places = {}, {}
    for number in pages.numbers:
        if pages.read(number, 1) != TABLE_LEAF:
            continue
        page = pages.read(number)
        for slot in range(min(int.from_bytes(page[3:5], "big"), pages.size // 2)):
            try:
                cell = _cell(page, slot)
                values = _values(cell.start)
            except CELL_ERRORS:
                continue
            match values:
                case [None, int(), int(time_ns), bytes()]:
                    places[cell.row] = time_ns, cell.row, number, slot
                case [None, str(topic), str(kind), "cdr", *_]:
                    channels[cell.row] = Channel(topic, kind, "cdr")
    return channels, places


def _cell(page: bytes, slot: int) -> _Cell:
    size, at = _varint(page, struct.unpack_from(">H", page, 8 + 2 * slot)[0])
    row, at = _varint(page, at)
    most, least = len(page) - 35, (len(page) - 12) * 32 // 255 - 23
    if size <= most:
        return _Cell(row, size, page[at : at + size], 0)
    local = least + (size - least) % (len(page) - 4)
    end = at + (local if local <= most else least)
    return _Cell(row, size, page[at:end], struct.unpack_from(">I", page, end)[0])


def _whole(pages: _Pages, cell: _Cell) -> bytes:
    """A record with its chain of overflow pages. Raises ValueError where the chain breaks."""
    if cell.size > min(MOST_BYTES, (len(pages.numbers) + 1) * pages.size):
        raise ValueError
    parts, number = [cell.start], cell.overflow
    for _ in range(len(cell.start), cell.size, pages.size - 4):
        if not number or len(page := pages.read(number)) < pages.size:
            raise ValueError
        number = int.from_bytes(page[:4], "big")
        parts.append(page[4:])
    return b"".join(parts)[: cell.size]


def _values(record: bytes) -> list[Any]:
    """A record's columns; of one that is cut, the last are short or empty."""
    start, at = _varint(record, 0)
    header_end, values = start, list[Any]()
    while at < header_end:
        kind, at = _varint(record, at)
        size = (kind - 12) // 2 if kind >= 12 else INTEGER_SIZES.get(kind, 0)
        data = record[start : start + size]
        start += size
        if kind >= 12:
            values.append(data.decode(errors="replace") if kind % 2 else data)
        else:
            values.append(int.from_bytes(data, "big", signed=True) + (kind == 9) if kind else None)
    return values


def _varint(data: bytes, at: int) -> tuple[int, int]:
    value = 0
    for position in range(at, at + 8):
        value = value << 7 | data[position] & 0x7F
        if data[position] < 0x80:
            return value, position + 1
    return value << 8 | data[at + 8], at + 9
