"""What `segment` has done so far, so that the same command goes on from there."""

import hashlib
import json
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.datasets.formats.coco import EncodedImage, encode_image
from vine_seg_ros.datasets.labels import LabelledImage, LabelledObject
from vine_seg_ros.recordings.bags.files import bag_path

FILE = ".progress.sqlite"
PATH_DIGITS = 16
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
Row = tuple[int, str]  # a frame's index in its recording, and its result


def key_of(recording: Path, recipe: object) -> str:
    """Its start stands for the path. The rest changes with any of the files, and the recipe."""
    root = bag_path(recording)
    files = sorted(each for each in (root, *root.rglob("*")) if each.is_file())
    state = [
        (str(each.relative_to(root)), each.stat().st_size, each.stat().st_mtime_ns)
        for each in files
        if not each.name.startswith((".", "instances.json"))  # --out may be inside an INPUT
    ]
    parts = (repr(each).encode() for each in (recording.resolve(), (state, recipe)))
    return "".join(hashlib.sha256(each).hexdigest()[:PATH_DIGITS] for each in parts)


def row_of(index: int, image: LabelledImage) -> Row:
    """A frame's result, as it is stored and as it travels between machines."""
    encoded = encode_image(image)
    return index, "\n".join([json.dumps(encoded.name), encoded.entry, *encoded.annotations])


def _image_of(result: str) -> EncodedImage:
    """Undo `row_of`. Earlier releases stored a frame as one JSON list."""
    if result.startswith("["):
        name, shape, stamp, rows = json.loads(result)
        objects = tuple(LabelledObject(tuple(box), *rest) for box, *rest in rows)
        return encode_image(LabelledImage(name, tuple(shape), objects, stamp_ns=stamp))
    name, entry, *annotations = result.split("\n")
    return EncodedImage(json.loads(name), entry, annotations)


class Journal:
    """Results by recording, each of which has a key."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection, self._committed = connection, time.monotonic()

    def keep_only(self, keys: list[str], absent: Sequence[str] = ()) -> None:
        """Forget the other recordings, except whatever was at the paths of the `absent` keys."""
        known = self._connection.execute("SELECT key FROM frames UNION SELECT key FROM finished")
        spared = {each[:PATH_DIGITS] for each in absent}
        stale = {key for (key,) in known if key[:PATH_DIGITS] not in spared} - set(keys)
        for table in ("frames", "finished"):
            self._connection.executemany(
                f"DELETE FROM {table} WHERE key = ?", [(k,) for k in stale]
            )

    def next_index(self, key: str) -> int | None:
        """Where to go on; None if the recording is finished."""
        if self._connection.execute("SELECT 1 FROM finished WHERE key = ?", (key,)).fetchone():
            return None
        query = "SELECT coalesce(max(place) + 1, 0) FROM frames WHERE key = ?"
        return int(self._connection.execute(query, (key,)).fetchone()[0])

    def count(self, key: str) -> int:
        """Of a recording's frames."""
        query = "SELECT count(*) FROM frames WHERE key = ?"
        return int(self._connection.execute(query, (key,)).fetchone()[0])

    def add(self, key: str, row: Row) -> None:
        """It is on disk within a moment."""
        self._connection.execute("INSERT OR REPLACE INTO frames VALUES (?, ?, ?)", (key, *row))
        if time.monotonic() - self._committed > SECONDS_BETWEEN_COMMITS:
            self.commit()

    def finish(self, key: str) -> None:
        """All of its frames have been added."""
        self._connection.execute("INSERT OR IGNORE INTO finished VALUES (?)", (key,))

    def commit(self) -> None:
        """Before a long wait."""
        self._connection.commit()
        self._committed = time.monotonic()

    def images(self, key: str) -> Iterator[EncodedImage]:
        """A recording's results in order."""
        query = "SELECT result FROM frames WHERE key = ? ORDER BY place"
        return (_image_of(result) for (result,) in self._connection.execute(query, (key,)))


@contextmanager
def open_journal(folder: Path) -> Iterator[Journal]:
    """What was added stays, however the block ends. One run at a time may have it open."""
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
