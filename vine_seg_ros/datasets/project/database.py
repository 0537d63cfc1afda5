"""The project's database: its schema, its version and its transactions."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from vine_seg_ros.core.errors import VineSegError

FORMAT = 1
APPLICATION = int.from_bytes(b"vine", "big")
SECONDS_TO_WAIT = 60  # for another process's transaction

# An object's row never changes. A version lists its objects, and a frame points at a version.
# `frames.saved` is the frame's `clicks_saved`.
SCHEMA = (
    """CREATE TABLE classes (
        position INTEGER PRIMARY KEY, id INTEGER NOT NULL UNIQUE, name TEXT NOT NULL UNIQUE)""",
    """CREATE TABLE frames (
        id INTEGER PRIMARY KEY,
        digest TEXT NOT NULL UNIQUE,
        name TEXT NOT NULL,
        name_key TEXT NOT NULL UNIQUE,
        source_name TEXT NOT NULL,
        origin TEXT NOT NULL,
        position INTEGER NOT NULL,
        stamp_ns INTEGER,
        frame_id TEXT NOT NULL,
        height INTEGER NOT NULL,
        width INTEGER NOT NULL,
        split TEXT NOT NULL,
        revision INTEGER NOT NULL DEFAULT 0,
        version INTEGER NOT NULL DEFAULT 0,
        state TEXT NOT NULL DEFAULT 'waiting',
        confidence REAL NOT NULL DEFAULT 1,
        maker TEXT NOT NULL DEFAULT '',
        saved INTEGER NOT NULL DEFAULT 0)""",
    "CREATE INDEX frames_by_doubt ON frames (state, confidence, id, saved)",
    "CREATE INDEX frames_by_stamp ON frames (stamp_ns)",
    # The frames' thumbnails.
    "CREATE TABLE looks (frame INTEGER PRIMARY KEY REFERENCES frames, look BLOB NOT NULL)",
    """CREATE TABLE objects (
        id INTEGER PRIMARY KEY, frame INTEGER NOT NULL REFERENCES frames, body TEXT NOT NULL)""",
    "CREATE INDEX objects_by_frame ON objects (frame)",
    """CREATE TABLE versions (
        frame INTEGER NOT NULL REFERENCES frames, number INTEGER NOT NULL, body TEXT NOT NULL,
        PRIMARY KEY (frame, number)) WITHOUT ROWID""",
    "CREATE TABLE notes (name TEXT PRIMARY KEY, body TEXT NOT NULL)",
    f"PRAGMA application_id = {APPLICATION}",
    f"PRAGMA user_version = {FORMAT}",
)


class Database:
    """A connection to a project's SQLite file, safe for any number of threads and processes.

    It keeps a rollback journal, not a write-ahead log: then one file holds every committed edit, so
    the folder can be copied, and opens on a read-only or a network drive.
    """

    def __init__(self, path: Path) -> None:
        self._path, self._lock = path, threading.RLock()
        with self._with_plain_errors():
            self._connection = sqlite3.connect(
                path, SECONDS_TO_WAIT, isolation_level=None, check_same_thread=False
            )
            self._connection.row_factory = sqlite3.Row
            self._connection.execute("PRAGMA synchronous = EXTRA")
        if self._identity() == (0, 0):
            with self.writing() as sql:
                if not sql.execute("SELECT 1 FROM sqlite_master").fetchone():
                    for statement in SCHEMA:
                        sql.execute(statement)
        application, version = self._identity()
        if application != APPLICATION:
            raise VineSegError(f"{path} is not a project's database")
        if version > FORMAT:
            raise VineSegError(
                f"{path} has format {version}, of a later release; update vine_seg_ros"
            )

    def _identity(self) -> tuple[int, ...]:
        with self.reading() as sql:
            query = "SELECT * FROM pragma_application_id, pragma_user_version"
            return tuple(sql.execute(query).fetchone())

    def reading(self) -> AbstractContextManager[sqlite3.Connection]:
        """A read transaction. Keep it short, since it blocks other processes' edits."""
        return self._transaction("BEGIN")

    def writing(self) -> AbstractContextManager[sqlite3.Connection]:
        """A write transaction. Blocks may nest; the outermost one commits to the disk."""
        return self._transaction("BEGIN IMMEDIATE")

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[sqlite3.Connection]:
        with self._lock, self._with_plain_errors():
            if self._connection.in_transaction:
                yield self._connection
                return
            try:
                self._connection.execute(begin)
                yield self._connection
                self._connection.commit()
            finally:
                self._connection.rollback()

    @contextmanager
    def _with_plain_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            raise VineSegError(f"{self._path}: {error}; nothing was changed") from error

    def close(self) -> None:
        """Close the connection. Every committed edit is on the disk already."""
        with self._lock:
            self._connection.close()
