"""Frames and their labels, shared by the node, the commands and the page."""

import json
import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path, PurePath
from typing import Any

import numpy as np

from vine_seg_ros.core.arrays import Array, Image, Shape
from vine_seg_ros.core.errors import VineSegError, blaming
from vine_seg_ros.core.images import read_image
from vine_seg_ros.datasets.labels import MOST_CLASSES
from vine_seg_ros.datasets.project import history
from vine_seg_ros.datasets.project.database import Database
from vine_seg_ros.datasets.project.history import FrameLabels
from vine_seg_ros.datasets.project.images import image_path, name_key, safe_name, save_image
from vine_seg_ros.frames.frame import Frame
from vine_seg_ros.frames.thumbnails import THUMBNAIL_BYTES, thumbnail_of

DATABASE = "project.sqlite"


class StaleEditError(VineSegError):
    """The frame has changed since the editor last saw it."""


@dataclass(frozen=True)
class Entry:
    """A frame's row in the database, without its pixels and labels."""

    id: int
    name: str  # unique in the project
    source_name: str  # as its recording called it
    path: Path
    shape: Shape
    origin: str  # the recording, label file or topic that it came from
    position: int  # its index in the origin
    stamp_ns: int | None
    frame_id: str
    split: str  # the split that it was imported with, or empty
    revision: int  # grows with every change, undo included
    version: int  # of its labels; undo lowers it
    state: str  # this and the rest are copies from its `FrameLabels`
    confidence: float
    maker: str

    def image(self) -> Image:
        """Its pixels."""
        return read_image(self.path)


@dataclass(frozen=True, eq=False)
class StagedFrame:
    """A frame whose image file is saved, and that `Project.add_staged` has yet to record."""

    digest: str
    thumbnail: bytes
    values: dict[str, Any]  # columns of its row in `frames`


def is_project(path: Path) -> bool:
    """Whether this is a project's folder, or its database."""
    return (path / DATABASE).is_file() or (path.name == DATABASE and path.is_file())


class Project:
    """An open project. A method that changes something has it on the disk before it returns."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.labeller = folder / "labeller.safetensors"  # exists once it is taught
        self.database = Database(folder / DATABASE)

    @classmethod
    def open(cls, folder: Path, create: bool = False) -> "Project":
        """Open a project by its folder or database file. `create` makes one if there is none."""
        folder = folder.expanduser()
        folder = folder.parent if folder.name == DATABASE and folder.is_file() else folder
        if create:
            with blaming(folder):
                folder.mkdir(parents=True, exist_ok=True)
        elif not (folder / DATABASE).is_file():
            raise VineSegError(
                f"{folder} is not a project; make one with `vine-seg collect` or `vine-seg import`"
            )
        return cls(folder)

    def __enter__(self) -> "Project":
        return self

    def __exit__(self, *exception: object) -> None:
        self.database.close()

    def stage(self, frame: Frame, origin: str, split: str = "") -> StagedFrame:
        """Save a frame's image file. This is the slow half of `add`, and takes no database lock."""
        digest = save_image(self.folder, frame)
        values = {
            "source_name": safe_name(frame.name, digest),
            "origin": origin.encode(errors="replace").decode(),
            "position": frame.index,
            "stamp_ns": frame.stamp_ns,
            "frame_id": frame.frame_id,
            "height": frame.image.shape[0],
            "width": frame.image.shape[1],
            "split": split,
        }
        return StagedFrame(digest, thumbnail_of(frame.image).tobytes(), values)

    def add_staged(self, staged: StagedFrame) -> tuple[int, bool]:
        """Put a staged frame in the database. Returns its id, and whether it is new.

        If its name is taken, the name of its origin is put in front as a folder.
        """
        with self.database.writing() as sql:
            if (known := self.with_digest(staged.digest)) is not None:
                return known, False
            name, origin = staged.values["source_name"], PurePath(staged.values["origin"]).stem
            taken = "SELECT 1 FROM frames WHERE name_key = ?"
            for folder in (origin, f"{origin}_{staged.digest[:8]}", staged.digest[:-4]):
                if sql.execute(taken, (name_key(name),)).fetchone():
                    name = safe_name(f"{folder}/{PurePath(name).name}", staged.digest)
            row = {
                **staged.values,
                "digest": staged.digest,
                "name": name,
                "name_key": name_key(name),
            }
            insert = f"INSERT INTO frames ({', '.join(row)}) VALUES (:{', :'.join(row)})"
            number = sql.execute(insert, row).lastrowid or 0
            sql.execute("INSERT INTO looks VALUES (?, ?)", (number, staged.thumbnail))
            return number, True

    def add(self, frame: Frame, origin: str) -> tuple[int, bool]:
        """Add a frame. Returns its id, and whether it is new to the project."""
        return self.add_staged(self.stage(frame, origin))

    def entry(self, frame: int) -> Entry:
        """The frame with this id."""
        if not 0 < frame < 2**63 or not (found := self._select("WHERE id = ?", frame)):
            raise VineSegError(f"the project has no frame {frame}")
        return found[0]

    def entries(self, *states: str, after: int = 0) -> Iterator[Entry]:
        """The frames in these states, or all, in the order in which they were added."""
        marks = f"AND +state IN ({', '.join('?' * len(states))})" if states else ""
        while page := self._select(f"WHERE id > ? {marks} ORDER BY id LIMIT 500", after, *states):
            yield from page
            after = page[-1].id

    def doubtful_first(self, state: str) -> list[int]:
        """The ids of the frames in one state, the lowest confidence first."""
        query = "SELECT id FROM frames WHERE state = ? ORDER BY confidence, id"
        with self.database.reading() as sql:
            return [row[0] for row in sql.execute(query, (state,))]

    def with_digest(self, digest: str) -> int | None:
        """The id of the frame whose file has this name."""
        return next((each.id for each in self._select("WHERE digest = ?", digest)), None)

    def stamped(self, stamp_ns: int) -> list[Entry]:
        """The frames with this timestamp."""
        return self._select("WHERE stamp_ns = ? ORDER BY id", stamp_ns)

    def _select(self, clause: str, *values: object) -> list[Entry]:
        with self.database.reading() as sql:
            rows = [dict(row) for row in sql.execute(f"SELECT * FROM frames {clause}", values)]
        for row in rows:
            row["path"] = image_path(self.folder, row.pop("digest"))
            row["shape"] = row.pop("height"), row.pop("width")
            del row["name_key"], row["saved"]
        return [Entry(**row) for row in rows]

    def counts(self) -> dict[str, int]:
        """How many frames are in each state, and `clicks_saved`."""
        with self.database.reading() as sql:
            rows = sql.execute(
                "SELECT state, count(*), sum(saved) FROM frames GROUP BY 1"
            ).fetchall()
        states = {"waiting": 0, "proposed": 0, "reviewed": 0} | {row[0]: row[1] for row in rows}
        return {**states, "clicks_saved": sum(row[2] for row in rows)}

    def thumbnails(self) -> Array:
        """Every frame's thumbnail, (frames, bytes), for finding near-duplicates."""
        with self.database.reading() as sql:
            joined = b"".join(row[0] for row in sql.execute("SELECT look FROM looks"))
        return np.frombuffer(joined, np.uint8).reshape(-1, THUMBNAIL_BYTES)

    def classes(self) -> dict[int, str]:
        """The class names by id, in the order in which they were added."""
        with self.database.reading() as sql:
            return dict(sql.execute("SELECT id, name FROM classes ORDER BY position").fetchall())

    def class_id(self, name: str, wanted: int | None = None) -> int:
        """A class's id, which never changes. A new class is added, with the id `wanted` if free."""
        name = " ".join(name.split())
        if not (0 < len(name) <= 100 and name.isprintable()):
            raise VineSegError(
                f"a class needs a name of 1 to 100 printable characters, not {name!r}"
            )
        with self.database.writing() as sql:
            classes = self.classes()
            for number, known in classes.items():
                if known.casefold() == name.casefold():
                    return number
            if len(classes) >= MOST_CLASSES:
                raise VineSegError(f"a project holds at most {MOST_CLASSES} classes")
            if wanted is None or wanted in classes or not 0 <= wanted < 2**31:
                wanted = max(classes, default=0) + 1
            sql.execute("INSERT INTO classes (id, name) VALUES (?, ?)", (wanted, name))
            return wanted

    def first_class(self) -> int:
        """The id of the default class: the project's first, or else a new `trunk`."""
        return next(iter(classes)) if (classes := self.classes()) else self.class_id("trunk")

    def read(self, frame: int) -> tuple[Entry, FrameLabels]:
        """A frame with its labels as they are now."""
        with self.database.reading() as sql:
            entry = self.entry(frame)
            with blaming(f"{self.folder} is damaged at {entry.name}"):
                return entry, history.load(sql, frame, entry.version)

    def edit(
        self, frame: int, after: FrameLabels, revision: int | None = None
    ) -> tuple[Entry, FrameLabels]:
        """Store new labels as one undo step. If `revision` is given, it must be the current one."""
        with self.database.writing() as sql:
            entry, before = self._read_unless_stale(frame, revision)
            if after == before:
                return entry, before
            history.append(sql, frame, entry.version + 1, after)
            return self._set_version(sql, frame, entry.version + 1, after)

    def propose(self, entry: Entry, proposed: FrameLabels) -> bool:
        """Store a model's labels for a frame, keeping the objects that a person made or rejected.

        It stores nothing and returns False if the frame is reviewed, or has changed since `entry`
        was read.
        """
        with self.database.writing():
            now, before = self.read(entry.id)
            if now.revision != entry.revision or before.state == "reviewed":
                return False
            theirs = [each for each in before.objects if each.state in ("reviewed", "rejected")]
            ours = [each for each in proposed.objects if each.state in ("proposed", "clicked")]
            prompts = {point for each in ours for point in each.prompt}
            theirs += [
                each
                for each in before.objects
                if each.state == "clicked" and each.clicks and not prompts.issuperset(each.prompt)
            ]
            after = replace(
                proposed, objects=(*theirs, *ours), state="proposed", partial=before.partial
            )
            self.edit(entry.id, after)
            return True

    def can_step(self, entry: Entry, by: int) -> bool:
        """Whether there is something to undo (-1) or to redo (1)."""
        with self.database.reading() as sql:
            return history.exists(sql, entry.id, entry.version + by)

    def step(self, frame: int, by: int, revision: int | None = None) -> tuple[Entry, FrameLabels]:
        """Undo (-1) or redo (1) an edit, if there is one. `revision` is as in `edit`."""
        with self.database.writing() as sql:
            entry, labels = self._read_unless_stale(frame, revision)
            if not self.can_step(entry, by):
                return entry, labels
            version = entry.version + by
            return self._set_version(sql, frame, version, history.load(sql, frame, version))

    def _read_unless_stale(self, frame: int, revision: int | None) -> tuple[Entry, FrameLabels]:
        entry, labels = self.read(frame)
        if revision not in (None, entry.revision):
            raise StaleEditError(f"{entry.name} was changed elsewhere, so this edit was not made")
        return entry, labels

    def _set_version(
        self, sql: sqlite3.Connection, frame: int, version: int, labels: FrameLabels
    ) -> tuple[Entry, FrameLabels]:
        sql.execute(
            "UPDATE frames SET revision = revision + 1, version = ?, state = ?, confidence = ?, "
            "maker = ?, saved = ? WHERE id = ?",
            (version, labels.state, labels.confidence, labels.maker, labels.clicks_saved, frame),
        )
        return self.entry(frame), labels

    def note(self, name: str) -> Any:
        """The value that `keep_note` stored under this name, or None."""
        with self.database.reading() as sql:
            row = sql.execute("SELECT body FROM notes WHERE name = ?", (name,)).fetchone()
        return json.loads(row[0]) if row else None

    def keep_note(self, name: str, value: Any) -> None:
        """Store a JSON value under a name, such as the job to resume."""
        with self.database.writing() as sql:
            sql.execute("REPLACE INTO notes VALUES (?, ?)", (name, json.dumps(value)))
