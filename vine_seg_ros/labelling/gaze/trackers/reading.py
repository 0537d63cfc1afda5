"""Finds the gaze in a recording's folder, and reads it."""

from pathlib import Path

from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.labelling.gaze.samples import Gaze
from vine_seg_ros.labelling.gaze.settings import FixationSettings
from vine_seg_ros.labelling.gaze.trackers.table import gaze_table, read_gaze_table
from vine_seg_ros.labelling.gaze.trackers.tobii import read_glasses_2, read_glasses_3

TABLES = (".csv", ".tsv", ".txt")
TOBII = {"gazedata": read_glasses_3, "livedata.json": read_glasses_2}
# Where the makers' programs put it, below a recording's folder.
PLACES = ("*", "exports/*/gaze_positions.csv", "segments/*/livedata.json.gz")


def gaze_file(path: Path) -> Path | None:
    """The file itself if it may hold gaze, or the one in a folder that does."""
    if not path.is_dir():
        return path if _tobii_name(path) in TOBII or path.suffix.lower() in TABLES else None
    for place in PLACES:
        found = [
            each
            for each in sorted(path.glob(place))
            if each.is_file()
            and not each.name.startswith(".")
            and (_tobii_name(each) in TOBII or (each.suffix.lower() in TABLES and gaze_table(each)))
        ]
        if len(found) > 1:
            raise VineSegError(f"{path} holds several gaze files; name one, such as {found[0]}")
        if found:
            return found[0]
    return None


def read_gaze(path: Path, settings: FixationSettings) -> Gaze:
    """Read the gaze from a recording's folder, or from its gaze file."""
    if not path.exists():
        raise VineSegError(f"{path} does not exist")
    if (file := gaze_file(path)) is None:
        raise VineSegError(
            f"{path} holds no gaze: no table with a time, x and y, and no gazedata.gz or "
            "livedata.json.gz. Export Pupil Labs' raw recordings first"
        )
    reader = TOBII.get(_tobii_name(file))
    return reader(file) if reader else read_gaze_table(file, settings)


def _tobii_name(path: Path) -> str:
    return path.name.lower().removesuffix(".gz")
