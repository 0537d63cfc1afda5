"""Labels, whatever format they came in."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import numpy as np

from vine_seg_ros.core.arrays import Boxes, Shape
from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.labels.rle import Rle


@dataclass(frozen=True)
class LabelledObject:
    """One object: a box as x1, y1, x2, y2 in pixels, and perhaps a mask."""

    box: tuple[float, float, float, float]
    category: int
    score: float = 1.0
    mask: Rle | None = None
    crowd: bool = False

    def __post_init__(self) -> None:
        x1, y1, x2, y2 = self.box
        if not all(map(math.isfinite, (*self.box, self.score))) or x2 < x1 or y2 < y1:
            raise ValueError("the box or score is not finite, or the box has a negative size")


@dataclass(frozen=True)
class LabelledImage:
    """An image with all its objects. `group` is its split or scene, where the format has one."""

    name: str
    shape: Shape
    objects: tuple[LabelledObject, ...]
    path: Path | None = None
    group: str = ""
    id: int | str = 0

    @property
    def boxes(self) -> Boxes:
        """The objects' boxes."""
        return np.array([each.box for each in self.objects], np.float32).reshape(-1, 4)


@dataclass(frozen=True)
class LabelSet:
    """Images and the names of their categories."""

    images: tuple[LabelledImage, ...]
    categories: dict[int, str]


def finder(images: Sequence[LabelledImage]) -> Callable[[str], LabelledImage | None]:
    """Look images up by a name that may have more or fewer folders in front than theirs."""
    by_stem = defaultdict(list)
    for image in images:
        by_stem[PurePosixPath(image.name).stem].append(image)

    def find(name: str) -> LabelledImage | None:
        wanted = PurePosixPath(name)
        near = by_stem.get(wanted.stem, [])
        matches = [image for image in near if image.name == name] or [
            image for image in near if _same_ending(wanted, PurePosixPath(image.name))
        ]
        if len(matches) > 1:
            raise VineSegError(
                f"{name} could be {matches[0].name} or {matches[1].name}; "
                "give the labels of one folder"
            )
        return matches[0] if matches else None

    return find


def _same_ending(first: PurePosixPath, second: PurePosixPath) -> bool:
    return all(
        a == b for a, b in zip(first.parent.parts[::-1], second.parent.parts[::-1], strict=False)
    )
