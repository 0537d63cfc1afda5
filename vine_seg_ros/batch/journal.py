"""Stores the results of `segment` frame by frame, so that the same command can resume."""

import json
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.datasets.formats.coco import EncodedImage, encode_image
from vine_seg_ros.datasets.labels import LabelledImage, LabelledObject

FILE = ".progress.sqlite"
PATH_DIGITS = 16  # a key starts with this many digits that depend on the recording's path alone
SECONDS_BETWEEN_COMMITS = 0.5
SCHEMA = """
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
BEGIN EXCLUSIVE;
CREATE TABLE IF NOT EXISTS frames (key TEXT, place INTEGER, result TEXT, PRIMARY KEY (key, place));
CREATE TABLE IF NOT EXISTS finished (key TEXT PRIMARY KEY);
COMMIT;
"""
StoredResult = tuple[int, str]  # a frame's index in its recording, and its result as text


def encode_result(index: int, image: LabelledImage) -> StoredResult:
    """A frame's labels in the form that the journal stores and cluster workers return."""
    encoded = encode_image(image)
    return index, "\n".join([json.dumps(encoded.name), encoded.entry, *encoded.annotations])


def _decode_result(result: str) -> EncodedImage:
    """Undo `encode_result`. Earlier releases stored a frame as one JSON list."""
    if result.startswith("["):
        name, shape, stamp, rows = json.loads(result)
        objects = tuple(LabelledObject(tuple(box), *rest) for box, *rest in rows)
        return encode_image(LabelledImage(name, tuple(shape), objects, stamp_ns=stamp))
    name, entry, *annotations = result.split("\n")
    return EncodedImage(json.loads(name), entry, annotations)


class Journal:
    """The results of each recording, under its key from `keys.key_of`."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection, self._committed = connection, time.monotonic()

    def stored_keys(self) -> set[str]:
        """The keys that have any results."""
        query = "SELECT key FROM frames UNION SELECT key FROM finished"
        return {key for (key,) in self._connection.execute(query)}

    def rename(self, old: str, new: str) -> None:
        """Move a key's results, if it has any, to another key."""
        for table in ("frames", "finished"):
            self._connection.execute(
                f"UPDATE OR REPLACE {table} SET key = ? WHERE key = ?", (new, old)
            )

    def keep_only(self, keys: list[str], absent: Sequence[str] = ()) -> None:
        """Delete the results of all other keys, except those with the path of an `absent` key.

        An input that cannot be opened, such as one on an unmounted disk, must not lose its results.
        """
        spared = {each[:PATH_DIGITS] for each in absent}
        stale = {key for key in self.stored_keys() if key[:PATH_DIGITS] not in spared} - set(keys)
        for table in ("frames", "finished"):
            self._connection.executemany(
                f"DELETE FROM {table} WHERE key = ?", [(k,) for k in stale]
            )

    def next_index(self, key: str) -> int | None:
        """The index of the frame to resume at; None if the recording is finished."""
        if self._connection.execute("SELECT 1 FROM finished WHERE key = ?", (key,)).fetchone():
            return None
        query = "SELECT coalesce(max(place) + 1, 0) FROM frames WHERE key = ?"
        return int(self._connection.execute(query, (key,)).fetchone()[0])

    def count(self, key: str) -> int:
        """How many of the recording's frames have a result."""
        query = "SELECT count(*) FROM frames WHERE key = ?"
        return int(self._connection.execute(query, (key,)).fetchone()[0])

    def add(self, key: str, result: StoredResult) -> None:
        """Store a frame's result. Commits are batched, at most two a second."""
        self._connection.execute("INSERT OR REPLACE INTO frames VALUES (?, ?, ?)", (key, *result))
        if time.monotonic() - self._committed > SECONDS_BETWEEN_COMMITS:
            self.commit()

    def finish(self, key: str) -> None:
        """Mark the recording as having all its results."""
        self._connection.execute("INSERT OR IGNORE INTO finished VALUES (?)", (key,))

    def commit(self) -> None:
        """Write what was added to the disk now, as is due before a long wait."""
        self._connection.commit()
        self._committed = time.monotonic()

    def images(self, key: str) -> Iterator[EncodedImage]:
        """A recording's results in order."""
        query = "SELECT result FROM frames WHERE key = ? ORDER BY place"
        return (_decode_result(result) for (result,) in self._connection.execute(query, (key,)))


@contextmanager
def open_journal(folder: Path) -> Iterator[Journal]:
    """Open a folder's journal for one run at a time. It commits however the block ends."""
    folder.mkdir(parents=True, exist_ok=True)
    empty = False
    try:
        with closing(sqlite3.connect(folder / FILE, timeout=0)) as connection:
            connection.executescript(SCHEMA)
            try:
                yield Journal(connection)
            finally:
                connection.commit()
                empty = not connection.execute("SELECT 1 FROM frames LIMIT 1").fetchone()
    except sqlite3.Error as error:
        if "locked" in str(error):
            raise VineSegError(f"another run is writing to {folder}") from error
        raise VineSegError(f"{folder / FILE}: {error}; without it, the run starts over") from error
    finally:
        if empty:
            (folder / FILE).unlink()
