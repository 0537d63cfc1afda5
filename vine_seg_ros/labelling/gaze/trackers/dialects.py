"""Recognises a table's tracker by its headings, and so its units and origin."""

import re
from dataclasses import dataclass

from vine_seg_ros.core.tables import column

UNIT = re.compile(r"(?:_|_?[\[(])(?:mcs_)?(s|sec|ms|[uµμ]s|ns|px)[\])]?$")
TIMES = ("t", "time", "timestamp", "gaze_timestamp", "world_timestamp", "recording_timestamp")
POINTS = ("{}", "gaze_{}", "norm_pos_{}", "gaze_point_{}_(mcsnorm)", "gaze_point_{}")


@dataclass(frozen=True)
class Dialect:
    """A table's column indices and conventions. None means absent, or not stated."""

    name: str
    time: int
    x: int
    y: int
    unit: str | None
    normalised: bool | None
    origin: str | None  # "" is top left unless --origin says otherwise; None needs --origin
    frame: int | None
    still: int | None


def dialect_of(headings: list[str]) -> Dialect | None:
    """The dialect of these headings; None unless there are columns for a time and a point."""
    bare = [UNIT.sub("", each) for each in headings]
    time = column(bare, *TIMES)
    shown = column(bare, "presented_media_name")
    forms = [each for each in POINTS if {each.format("x"), each.format("y")} <= set(bare)]
    if time is None or not forms:
        return None
    x, y = (bare.index(forms[0].format(axis)) for axis in "xy")
    stated = UNIT.search(headings[time])
    unit = stated and {"sec": "s", "µs": "us", "μs": "us", "px": None}.get(stated[1], stated[1])
    frame = column(bare, "world_index", "frame_idx", "frame_index", "frame")
    still = column(bare, "file_name", "filename", "file", "image")

    if forms[0] == "norm_pos_{}":
        # Other programs have taken Pupil Core's headings, but not its origin.
        if "world_index" in bare or {"index", "base_data"} <= set(bare):
            frame = column(bare, "world_index", "index")
            return Dialect("Pupil Core", time, x, y, "s", True, "bottom-left", frame, None)
        origin = "top-left" if "frame_idx" in bare else None
        return Dialect("a plain table", time, x, y, unit, True, origin, frame, still)
    if bare[time] == "recording_timestamp" and forms[0].startswith("gaze_point"):
        on_screen = "mcsnorm" in forms[0]
        if shown is not None and not on_screen:
            raise ValueError(
                "export `Gaze point X (MCSnorm)` too; the other is of the whole screen"
            )
        return Dialect("Tobii Pro Lab", time, x, y, unit, on_screen, "top-left", None, shown)
    if "recording_id" in bare and headings[x].endswith("[px]"):
        return Dialect("Pupil Invisible or Neon", time, x, y, unit, False, "top-left", None, None)
    normalised = False if UNIT.search(headings[x]) else None
    return Dialect("a plain table", time, x, y, unit, normalised, "", frame, still)
