"""Labels in memory, whatever format they came in."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any, Literal

import numpy as np

from vine_seg_ros.core.arrays import Boxes, Shape
from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.core.fingerprint import fingerprint
from vine_seg_ros.datasets import rle
from vine_seg_ros.datasets.prompts import Prompt
from vine_seg_ros.datasets.rle import Rle
from vine_seg_ros.frames.instances import Instances
from vine_seg_ros.geometry.patches import Patch

MOST_OBJECTS = 5000  # in a frame
MOST_CLASSES = 2000
HELD_OUT = {"val": "val", "valid": "val", "test": "test"}  # groups that are never trained on

# proposed: a machine found it. clicked: a person pointed at it, and a machine may draw it anew.
# reviewed: a person drew, corrected or accepted it. rejected: kept, so as not to be proposed again.
ObjectState = Literal["proposed", "clicked", "reviewed", "rejected"]


@dataclass(frozen=True)
class LabelledObject:
    """One object: a box as x1, y1, x2, y2 in pixels, and perhaps a mask.

    Projects store the fields by name, so renaming one changes their format.
    """

    box: tuple[float, float, float, float]
    category: int
    score: float = 1.0
    mask: Rle | None = None
    crowd: bool = False  # COCO's iscrowd: a region that is neither an object nor background
    state: ObjectState = "reviewed"
    maker: str = ""  # the model, tool or import that made it
    prompt: Prompt = ()  # the clicks or box from which a model drew the mask
    clicks: int = 0  # how many of those points are a person's
    flag: str = ""  # why the pseudo-label filter asks for a review, if it does

    def __post_init__(self) -> None:
        x1, y1, x2, y2 = self.box
        if not all(map(math.isfinite, (*self.box, self.score))) or x2 < x1 or y2 < y1:
            raise ValueError("the box or score is not finite, or the box has a negative size")

    @property
    def is_undrawn_click(self) -> bool:
        """Whether it is a stored click whose mask the model has yet to draw."""
        return self.state == "clicked" and not self.mask


def masked(patch: Patch, shape: Shape) -> dict[str, Any]:
    """The `box` and `mask` arguments of a `LabelledObject` with these pixels."""
    mask = rle.encode_patch(*patch, shape)
    return {"box": rle.box_of(mask), "mask": mask}


def objects_of(found: Instances, ids: dict[str, int]) -> tuple[LabelledObject, ...]:
    """A pipeline's result as labels. `ids` gives each class name's category."""
    rows = found.boxes.tolist(), found.classes, found.scores.tolist(), found.patches
    return tuple(
        LabelledObject(
            tuple(box),
            ids[name],
            score,
            None if patch is None else rle.encode_patch(patch, left, top, found.shape),
        )
        for box, name, score, patch, (left, top, _, _) in zip(
            *rows, found.bounds.tolist(), strict=True
        )
    )


@dataclass(frozen=True)
class LabelledImage:
    """An image with its objects. `group` is its split or scene, where the format has one."""

    name: str
    shape: Shape
    objects: tuple[LabelledObject, ...]
    path: Path | None = None
    group: str = ""
    id: int | str = 0
    partial: bool = False  # whether it shows objects that have no label
    reviewed: bool = True
    stamp_ns: int | None = None
    embedded: Callable[[], bytes] | None = None  # gives the image, if the label file holds it

    @property
    def boxes(self) -> Boxes:
        """The objects' boxes."""
        return self.exact_boxes.astype(np.float32)

    @property
    def exact_boxes(self) -> Boxes:
        """The boxes in double precision, so that writing them again changes no digit."""
        return np.array([each.box for each in self.objects], float).reshape(-1, 4)

    @property
    def split(self) -> str:
        """`train`, `val` or `test`."""
        return HELD_OUT.get(self.group, "train")

    def instances(self, categories: dict[int, str]) -> Instances:
        """The objects as a pipeline would give them."""
        decoded = [rle.decode_patch(each.mask) if each.mask else None for each in self.objects]
        boxes = self.boxes
        for box, patch in zip(boxes, decoded, strict=True):
            if patch:
                mask, left, top = patch
                box[:] = left, top, left + mask.shape[1], top + mask.shape[0]
        return Instances(
            self.shape,
            boxes,
            np.array([each.score for each in self.objects], np.float32),
            tuple(categories[each.category] for each in self.objects),
            tuple(patch[0] if patch else None for patch in decoded),
        )


@dataclass(frozen=True)
class Thresholds:
    """The confidence thresholds that `segment` records with its results."""

    confidence: float  # the lowest that this run kept
    default_confidence: float  # the model's own, as on the robot


@dataclass(frozen=True)
class LabelSet:
    """Images, the names of their categories, and how many records were skipped for each reason."""

    images: tuple[LabelledImage, ...]
    categories: dict[int, str]
    skipped: Counter[str] = field(default_factory=Counter)
    unlabelled: bool = False  # whether it only lists images, whose objects are unknown
    thresholds: Thresholds | None = None  # if `segment` wrote it

    def fingerprint(self) -> str:
        """A hash of the image names, boxes, classes and masks, but not of who made them or how."""
        images = [
            (
                image.name,
                image.partial,
                [
                    ([*map(float, o.box)], self.categories[o.category], o.mask, bool(o.crowd))
                    for o in image.objects
                ],
            )
            for image in self.images
        ]
        return fingerprint(images)


class Categories(dict[int, str]):
    """Class names by id, for reading a format that has only the names."""

    def number(self, name: str) -> int:
        """A class's id, added if it is new. Letter case and outer spaces do not matter."""
        if not (name := name.strip()):
            raise ValueError("a class has no name")
        for number, known in self.items():
            if known.casefold() == name.casefold():
                return number
        if len(self) >= MOST_CLASSES:
            raise ValueError(f"there are more than {MOST_CLASSES} classes")
        self[number := max(self, default=0) + 1] = name
        return number


def image_finder(images: Sequence[LabelledImage]) -> Callable[[str], LabelledImage | None]:
    """Make a function that finds an image by name. Leading folders may be missing or added."""
    by_stem = defaultdict(list)
    for image in images:
        by_stem[PurePosixPath(image.name).stem].append(image)

    def find(name: str) -> LabelledImage | None:
        wanted = PurePosixPath(name)
        near = by_stem.get(wanted.stem, [])
        matches = [image for image in near if image.name == name] or [
            image for image in near if same_ending(wanted, PurePosixPath(image.name))
        ]
        if len(matches) > 1:
            raise VineSegError(
                f"{name} could be {matches[0].name} or {matches[1].name}; "
                "give the labels of one folder"
            )
        return matches[0] if matches else None

    return find


def same_ending(first: PurePosixPath, second: PurePosixPath) -> bool:
    """Whether two paths' folders agree, compared from the end, as far as both have any."""
    return all(
        a == b for a, b in zip(first.parent.parts[::-1], second.parent.parts[::-1], strict=False)
    )
