"""Vines that have a position, and the table that holds them."""

import csv
import math
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from vine_seg_ros.core.arrays import Array
from vine_seg_ros.core.files import replacing

DIAMETER_HEIGHT = 0.3  # metres above the ground at which a trunk's diameter is stated


@dataclass(frozen=True, eq=False)
class Vine:
    """In metres. The base is where the trunk's centre line meets the ground."""

    id: int
    base: Array
    diameter: float  # NaN if it is unknown


@dataclass(frozen=True, eq=False)
class Trunk(Vine):
    """A vine as one frame shows it, with what earlier frames have added."""

    index: int  # among the frame's instances
    covariance: Array  # of the base
    height: float  # of the highest that is seen of it
    distance: float  # level, from the camera
    centre_line: Array  # points, from the top down
    flag: str  # `hidden` or `outside` the frame, if the base was not seen; else empty


def write_vines(path: Path, vines: Iterable[Vine]) -> None:
    """As CSV, in which an unknown diameter is empty."""
    with replacing(path) as scratch, scratch.open("w", newline="") as stream:
        table = csv.writer(stream)
        table.writerow(["id", "x", "y", "z", "diameter"])
        for vine in vines:
            numbers = (*vine.base, vine.diameter)
            table.writerow([vine.id, *("" if math.isnan(n) else f"{n:.4f}" for n in numbers)])
