"""Finds the files of a bag. It is quick to import, since every INPUT is checked with it."""

import re
from pathlib import Path

from vine_seg_ros.core.images import find_files, natural_key

PART = re.compile(r"[^.].*\.((db3|mcap)(\.zstd)?|bag(\.active)?)", re.IGNORECASE)


def bag_path(path: Path) -> Path:
    """The path itself or, for a metadata.yaml, its folder."""
    return path.parent if path.name == "metadata.yaml" else path


def bag_files(path: Path) -> list[Path]:
    """A bag's storage files, given its folder, its metadata.yaml or one file; empty if no bag."""
    path = bag_path(path)
    if not path.is_dir():
        return [path] if PART.fullmatch(path.name) else []
    files = sorted((each for each in path.iterdir() if PART.fullmatch(each.name)), key=natural_key)
    # A recorder that is killed while it compresses a part leaves both forms.
    files = [each for each in files if each.is_file() and each.with_suffix("") not in files]
    only_ros1 = files and all(".bag" in each.name.lower() for each in files)
    return [] if only_ros1 and find_files(path) else files
