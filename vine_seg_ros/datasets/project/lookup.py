"""Finds the project's frame that an imported file refers to by name."""

from collections import defaultdict
from collections.abc import Callable
from pathlib import PurePosixPath

from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.datasets.labels import same_ending
from vine_seg_ros.datasets.project.project import Entry, Project


def frames_by_name(project: Project) -> Callable[[str, int | None], Entry | None]:
    """Make a function that finds a frame by name and optional stamp. It raises if two fit."""
    by_stem = defaultdict(list)
    for entry in project.entries():
        by_stem[PurePosixPath(entry.name).stem.casefold()].append(entry)

    def find(name: str, stamp_ns: int | None) -> Entry | None:
        wanted = PurePosixPath(name.replace("\\", "/").casefold())
        near = [
            each
            for each in by_stem.get(wanted.stem, [])
            if None in (stamp_ns, each.stamp_ns) or stamp_ns == each.stamp_ns
        ]
        bare = wanted.with_suffix("") if wanted.name else wanted
        matches = (
            [each for each in near if bare in (_bare(each.name), _bare(each.source_name))]
            or [each for each in near if same_ending(wanted, _in_origin(each))]
            or [each for each in near if same_ending(wanted, _bare(each.name))]
        )
        if len(matches) > 1:
            first, second = (PurePosixPath(*_in_origin(each).parts[-2:]) for each in matches[:2])
            raise VineSegError(f"{name} could be {first} or {second}; put its folder in front")
        return matches[0] if matches else None

    return find


def _bare(name: str) -> PurePosixPath:
    return PurePosixPath(name.casefold()).with_suffix("")


def _in_origin(entry: Entry) -> PurePosixPath:
    return PurePosixPath(entry.origin.casefold(), entry.source_name.casefold())
