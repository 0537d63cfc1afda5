"""A frame's labels, and their earlier versions for undo."""

import json
import sqlite3
from dataclasses import dataclass, replace
from typing import Literal

from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.datasets.labels import MOST_OBJECTS, LabelledObject

FrameState = Literal["waiting", "proposed", "reviewed"]
MOST_VERSIONS = 200  # of a frame


@dataclass(frozen=True)
class FrameLabels:
    """A frame's labels and review state: all that an edit can change and undo can restore.

    Projects store the fields by name, so renaming one changes their format.
    """

    objects: tuple[LabelledObject, ...] = ()
    state: FrameState = "waiting"
    partial: bool = False  # whether the frame shows objects that have no label
    confidence: float = 1.0  # of the proposals
    maker: str = ""  # the model that made the proposals

    @property
    def kept(self) -> tuple[LabelledObject, ...]:
        """The objects without the rejected ones."""
        return tuple(each for each in self.objects if each.state != "rejected")

    @property
    def has_undrawn_clicks(self) -> bool:
        """Whether a click is stored whose mask the model has yet to draw."""
        return any(each.is_undrawn_click for each in self.objects)

    @property
    def clicks_saved(self) -> int:
        """Clicks saved against one for each object, as DropClick's paper counts them.

        Each object that the model drew saves one. Each click and each rejection costs one.
        """
        if self.state != "reviewed" or not self.maker:
            return 0
        guided = [each for each in self.objects if each.prompt]
        return sum((-1 if each.state == "rejected" else 1) - each.clicks for each in guided)

    def accepted(self) -> "FrameLabels":
        """The labels marked as reviewed. A click without a mask goes, and makes them `partial`."""
        drawn = [each for each in self.objects if not each.is_undrawn_click]
        objects = tuple(
            each if each.state == "rejected" else replace(each, state="reviewed") for each in drawn
        )
        partial = self.partial or self.has_undrawn_clicks
        return replace(self, objects=objects, state="reviewed", partial=partial)


def load(sql: sqlite3.Connection, frame: int, number: int) -> FrameLabels:
    """Read one version of a frame's labels. Version 0 is the frame without labels."""
    if not number:
        return FrameLabels()
    query = "SELECT body FROM versions WHERE frame = ? AND number = ?"
    version = json.loads(sql.execute(query, (frame, number)).fetchone()[0])
    bodies = dict(sql.execute("SELECT id, body FROM objects WHERE frame = ?", (frame,)).fetchall())
    objects = tuple(_object(bodies[each]) for each in version.pop("objects"))
    return FrameLabels(objects, **version)


def _object(body: str) -> LabelledObject:
    values = json.loads(body)
    values.update(box=tuple(values["box"]), prompt=tuple(map(tuple, values["prompt"])))
    return LabelledObject(**values)


def append(sql: sqlite3.Connection, frame: int, number: int, labels: FrameLabels) -> None:
    """Add a version, in place of any that were undone. Unchanged objects are not stored again."""
    if len(labels.objects) > MOST_OBJECTS:
        raise VineSegError(
            f"{len(labels.objects)} objects are past a frame's limit, {MOST_OBJECTS}"
        )
    dropped = sql.execute(
        "DELETE FROM versions WHERE frame = ? AND (number >= ? OR number <= ?)",
        (frame, number, number - MOST_VERSIONS),
    ).rowcount
    known = dict(sql.execute("SELECT body, id FROM objects WHERE frame = ?", (frame,)).fetchall())
    insert = "INSERT INTO objects (frame, body) VALUES (?, ?)"
    ids = [
        known.get(body) or sql.execute(insert, (frame, body)).lastrowid
        for body in (json.dumps(vars(each)) for each in labels.objects)
    ]
    body = json.dumps({**vars(labels), "objects": ids})
    sql.execute("INSERT INTO versions VALUES (?, ?, ?)", (frame, number, body))
    if dropped:
        bodies = sql.execute("SELECT body FROM versions WHERE frame = ?", (frame,))
        used = {each for (body,) in bodies for each in json.loads(body)["objects"]}
        unused = [(each,) for each in known.values() if each not in used]
        sql.executemany("DELETE FROM objects WHERE id = ?", unused)


def exists(sql: sqlite3.Connection, frame: int, number: int) -> bool:
    """Whether undo or redo can go to this version."""
    query = "SELECT 1 FROM versions WHERE frame = ? AND number = ?"
    return number >= 0 and bool(sql.execute(query, (frame, max(number, 1))).fetchone())
