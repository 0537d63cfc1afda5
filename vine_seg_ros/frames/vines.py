"""Vines with 3D positions, and their CSV file."""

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
    """A vine's position and size, in metres."""

    id: int
    base: Array  # x, y, z of where the trunk's centre line meets the ground
    diameter: float  # at DIAMETER_HEIGHT; NaN if it is unknown


@dataclass(frozen=True, eq=False)
class Trunk(Vine):
    """A vine in one frame. Base, covariance and diameter are estimated from all frames so far."""

    index: int  # among the frame's instances
    covariance: Array  # 3×3, of the base
    height: float  # of its highest visible point, above the base
    distance: float  # horizontal, from the camera
    centre_line: Array  # points (n, 3), from the top down
    flag: str  # why the base is not visible: `hidden`, or `outside` the image; else empty


def write_vines(path: Path, vines: Iterable[Vine]) -> None:
    """Write a CSV file of id, x, y, z and diameter, which is empty if it is unknown."""
    with replacing(path) as scratch, scratch.open("w", newline="") as stream:
        table = csv.writer(stream)
        table.writerow(["id", "x", "y", "z", "diameter"])
        for vine in vines:
            numbers = (*vine.base, vine.diameter)
            table.writerow([vine.id, *("" if math.isnan(n) else f"{n:.4f}" for n in numbers)])
