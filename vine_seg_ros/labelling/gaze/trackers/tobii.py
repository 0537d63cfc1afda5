"""Tobii Pro Glasses: lines of JSON. Points are fractions of the scene video, from its top left."""

import gzip
import json
import logging
import math
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from vine_seg_ros.core.errors import VineSegError, blaming
from vine_seg_ros.labelling.gaze.samples import MAX_SAMPLES, Gaze, SampleBuffer

log = logging.getLogger(__name__)
SCENE = (1080, 1920)
LONGEST_LINE = 2**16


def read_glasses_3(path: Path) -> Gaze:
    """`gazedata.gz`, whose seconds count from the video's first frame."""
    samples = SampleBuffer(path)
    for number, entry in _entries(path):
        with blaming(f"{path}, line {number}"):
            if entry["type"] == "gaze":
                x, y = map(float, entry["data"].get("gaze2d", (math.nan, math.nan)))
                samples.add(_finite(entry["timestamp"]), x, y)
    return _gaze(path, "Tobii Pro Glasses 3", samples, 1.0, 0.0)


def read_glasses_2(path: Path) -> Gaze:
    """`livedata.json.gz`, in microseconds. Its `vts` packets tie that clock to the video's."""
    samples, starts = SampleBuffer(path), []
    for number, entry in _entries(path):
        with blaming(f"{path}, line {number}"):
            if "vts" in entry and not entry["s"]:
                starts.append(_finite(entry["ts"]) - _finite(entry["vts"]))
            elif "gp" in entry:
                x, y = map(float, entry["gp"])
                samples.add(
                    _finite(entry["ts"]), x, y, problem="no gaze point" if entry["s"] else ""
                )
    if not starts:
        raise VineSegError(f"{path} has no `vts` packet, so its times cannot be tied to the video")
    return _gaze(path, "Tobii Pro Glasses 2", samples, 1e-6, float(np.median(starts)))


def _finite(value: Any) -> float:
    if not math.isfinite(number := float(value)):
        raise ValueError(f"{value} is not a time")
    return number


def _gaze(path: Path, name: str, samples: SampleBuffer, unit: float, start: float) -> Gaze:
    times, points, _ = samples.columns()
    order = np.argsort(times, kind="stable")
    return Gaze(
        path, name, (times[order] - start) * unit, points[order], True, samples.dropped, scene=SCENE
    )


def _entries(path: Path) -> Iterator[tuple[int, Any]]:
    """Each line's number and JSON. A file cut off in mid-line, as by a flat battery, is read."""
    with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
        number = 0
        try:
            while line := file.readline(LONGEST_LINE):
                if (number := number + 1) > MAX_SAMPLES:
                    raise VineSegError(f"{path} has more than the limit of {MAX_SAMPLES:,} lines")
                if line.strip():
                    yield number, json.loads(line)
        except (ValueError, RecursionError) as error:
            if line.endswith(b"\n") or len(line) == LONGEST_LINE:
                raise VineSegError(f"{path}, line {number}: {error}") from error
            log.warning("%s is cut off in line %d", path, number)
        except (EOFError, OSError, zlib.error) as error:
            log.warning("%s is cut off or damaged after line %d: %s", path, number, error)
