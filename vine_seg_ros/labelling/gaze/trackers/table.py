"""Gaze in a CSV or TSV: Pupil Labs' exports, Tobii Pro Lab's, and plain tables."""

import math
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from vine_seg_ros.core.arrays import Array
from vine_seg_ros.core.errors import VineSegError, blaming
from vine_seg_ros.core.tables import Numbers, Rows, column, number_in, open_table, read_table
from vine_seg_ros.labelling.gaze.samples import UNITS, Gaze, SampleBuffer, seconds_per_unit
from vine_seg_ros.labelling.gaze.settings import FixationSettings
from vine_seg_ros.labelling.gaze.trackers.dialects import Dialect, dialect_of

BLANKS = ("", "nan", "na", "n/a", "null", "none", "-", "inf", "-inf", "#n/a")
NO = ("0", "0.0", "0,0", "false")


def gaze_table(path: Path) -> tuple[list[str], Rows] | None:
    """The headings and rows, if this is a table of gaze."""
    with blaming(path):
        return open_table(path, lambda headings: dialect_of(headings) is not None)


def read_gaze_table(path: Path, settings: FixationSettings) -> Gaze:
    """Read a table, and convert its tracker's units and origin to those of `Gaze`."""
    headings, rows = gaze_table(path) or ([], iter(()))
    if (dialect := dialect_of(headings)) is None:
        raise VineSegError(f"{path} is not a table of gaze: it needs columns such as t, x and y")
    samples, stills = _collected(path, headings, rows, dialect, settings.least_confidence)
    times, points, frames = samples.columns()
    times = times * (UNITS[dialect.unit] if dialect.unit else seconds_per_unit(times))
    known = points[np.isfinite(points[:, 0])]
    normalised = dialect.normalised
    if normalised is None:
        normalised = bool(len(known)) and bool(np.percentile(np.abs(known), 90) <= 1.5)
    origin = dialect.origin or ("top-left" if settings.origin == "auto" else settings.origin)
    if dialect.origin is None and settings.origin == "auto":
        raise VineSegError(
            f"{path} has Pupil Core's norm_pos columns but not its others, so y may count from "
            "either edge; give --origin top-left or --origin bottom-left"
        )
    if origin == "bottom-left":
        if not normalised:
            raise VineSegError("--origin bottom-left needs fractions of the frame, not pixels")
        points = points * (1, -1) + (0, 1)

    # A screen's table may start its clock anew with each image.
    order = np.lexsort((times, frames)) if stills else np.argsort(times, kind="stable")
    indexed = dialect.frame is not None or bool(stills)
    gaze = Gaze(
        path,
        dialect.name,
        times[order],
        points[order],
        normalised,
        samples.dropped,
        frames[order] if indexed else None,
        stills,
    )
    return _without_core_blinks(gaze) if dialect.name == "Pupil Core" else gaze


def _collected(
    path: Path, headings: list[str], rows: Rows, dialect: Dialect, least_confidence: float
) -> tuple[SampleBuffer, tuple[str, ...]]:
    """The rows' samples, and the names of the still images that they refer to."""
    checks: dict[str, tuple[int | None, Callable[[str], bool]]] = {
        "not worn": (column(headings, "worn"), lambda cell: cell.lower() in NO),
        "blinks": (
            column(headings, "blink_id", "blink"),
            lambda cell: cell.lower() not in (*BLANKS, *NO),
        ),
        "low confidence": (
            column(headings, "confidence"),
            lambda cell: not _value(cell) >= least_confidence,
        ),
    }
    present = [(reason, at, fails) for reason, (at, fails) in checks.items() if at is not None]
    sensor, event = column(headings, "sensor"), column(headings, "event")
    recording = column(headings, "recording_id", "recording_name")
    samples, stills, recordings = SampleBuffer(path), dict[str, int](), set()
    numbers = Numbers()
    for line, cells in rows:
        if sensor is not None and cells[sensor].lower() != "eye tracker":
            continue
        if event is not None and cells[event] and not cells[dialect.x]:
            continue
        try:
            frame = 0.0 if dialect.frame is None else number_in(cells[dialect.frame])
            problem = next((reason for reason, at, fails in present if fails(cells[at])), "")
            if dialect.still is not None and (name := cells[dialect.still]):
                frame = stills.setdefault(name, len(stills))
            elif dialect.still is not None:
                frame, problem = -1, problem or "no image on the screen"
            point = [
                math.nan if cells[at].lower() in BLANKS else numbers.read(cells[at], line)
                for at in (dialect.x, dialect.y)
            ]
            samples.add(numbers.read(cells[dialect.time], line), point[0], point[1], frame, problem)
        except ValueError as error:
            raise VineSegError(f"{path}, line {line}: {error}") from error
        recordings.add(cells[recording].casefold() if recording is not None else "")
        if len(recordings - {""}) > 1:
            raise VineSegError(f"{path}, line {line}: another recording starts; export them apart")
    numbers.check(path)
    return samples, tuple(stills)


def _value(cell: str) -> float:
    return math.nan if cell.lower() in BLANKS else number_in(cell)


def _without_core_blinks(gaze: Gaze) -> Gaze:
    """Drop the samples during blinks, which Pupil Core lists in a file of their own."""
    if not (path := gaze.path.with_name("blinks.csv")).is_file():
        return gaze
    points: Array = gaze.points.copy()
    for line, row in read_table(path, {"start": ("start_timestamp",), "end": ("end_timestamp",)}):
        with blaming(f"{path}, line {line}"):
            start, end = np.searchsorted(
                gaze.times, [number_in(row["start"]), number_in(row["end"])]
            )
        gaze.dropped["blinks"] += int(np.isfinite(points[start:end, 0]).sum())
        points[start:end] = np.nan
    return replace(gaze, points=points)
