"""The scores of one class, folder by folder, and the mistakes behind them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import PurePath, PurePosixPath
from statistics import fmean

import numpy as np

from vine_seg_ros.core.arrays import Boxes
from vine_seg_ros.core.images import natural_key
from vine_seg_ros.datasets.labels import LabelledImage
from vine_seg_ros.evaluation.matching import Annotation, box_ap50, match_boxes
from vine_seg_ros.evaluation.pairing import Pairing
from vine_seg_ros.geometry.boxes import areas, box_iou, intersections

INSIDE = 0.5  # a box lies on an object if this share of its area is inside the object's box


@dataclass(frozen=True)
class Rates:
    """Scores from 0 to 1. A score is None if there is no object, or no kept box, to divide by."""

    ap50: float | None
    recall: float | None
    precision: float | None
    on_other_class: float | None  # the share of kept boxes that are false and on another class


@dataclass(frozen=True)
class FolderScores(Rates):
    """The rates on some images, with the counts behind them."""

    objects: int  # without crowds
    kept: int  # boxes that reach the threshold, including those that match only a crowd
    found: int  # true positives
    false: int  # false positives


@dataclass(frozen=True)
class Mistake:
    """An object that was missed, or a false box."""

    image: LabelledImage = field(repr=False)  # with its true objects
    box: tuple[float, ...]  # x1, y1, x2, y2
    score: float | None = None  # of a false box
    lies_on: str = ""  # the other class whose object a false box lies on
    nearest: "Mistake | None" = None  # of a miss: the box that comes closest to finding it


@dataclass(frozen=True)
class ClassScores:
    """One class's scores and mistakes. Images are grouped by the folder in their name, or `.`."""

    folders: dict[str, FolderScores]
    total: FolderScores  # all images together
    mean: Rates  # over the folders that have the rate, so that each site weighs the same
    misses: tuple[Mistake, ...] = field(repr=False)  # by share of their image, largest first
    false_boxes: tuple[Mistake, ...] = field(repr=False)  # the most confident first


def score_class(
    pairing: Pairing, names: dict[int, str], category: int, confidence: float, iou: float
) -> ClassScores:
    """Score one class. A box needs a score of `confidence` to count, and `iou` to match."""
    predicted, true = (
        [each for each in side if each["category_id"] == category]
        for side in (pairing.predicted, pairing.true)
    )
    kept = [each for each in predicted if each["score"] >= confidence]
    matches = match_boxes(kept, true, iou)
    false = [
        _false_box(each, pairing.images[each["image_id"]], names, iou) for each in matches.false
    ]
    on_other = [
        annotation for annotation, box in zip(matches.false, false, strict=True) if box.lies_on
    ]
    lists = predicted, true, kept, matches.found, matches.false, on_other

    folder_of = [PurePosixPath(image.name).parent.as_posix() for image in pairing.images]
    by_folder = [_grouped(each, folder_of) for each in lists]
    folders = {
        name: _folder_scores(*(each[name] for each in by_folder))
        for name in sorted(set(folder_of), key=lambda name: natural_key(PurePath(name)))
    }
    by_image = _grouped(predicted, range(len(pairing.images)))
    misses = [
        _miss(each, pairing.images[each["image_id"]], by_image[each["image_id"]], iou)
        for each in matches.missed
    ]
    return ClassScores(
        folders,
        _folder_scores(*lists),
        _mean(list(folders.values())),
        tuple(sorted(misses, key=_share_of_image, reverse=True)),
        tuple(sorted(false, key=lambda each: each.score or 0, reverse=True)),
    )


def _grouped(
    annotations: Iterable[Annotation], key_of_image: Sequence[object]
) -> dict[object, list[Annotation]]:
    groups = defaultdict(list)
    for annotation in annotations:
        groups[key_of_image[annotation["image_id"]]].append(annotation)
    return groups


def _folder_scores(
    predicted: list[Annotation],
    true: list[Annotation],
    kept: list[Annotation],
    found: list[Annotation],
    false: list[Annotation],
    on_other: list[Annotation],
) -> FolderScores:
    objects = sum(not each["iscrowd"] for each in true)
    return FolderScores(
        ap50=box_ap50(predicted, true) if objects else None,
        recall=_share(len(found), objects),
        precision=_share(len(found), len(found) + len(false)),
        on_other_class=_share(len(on_other), len(kept)),
        objects=objects,
        kept=len(kept),
        found=len(found),
        false=len(false),
    )


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None


def _mean(rows: Sequence[Rates]) -> Rates:
    columns = zip(*((r.ap50, r.recall, r.precision, r.on_other_class) for r in rows), strict=True)
    known = ([value for value in column if value is not None] for column in columns)
    return Rates(*(fmean(values) if values else None for values in known))


def _false_box(
    annotation: Annotation, image: LabelledImage, names: dict[int, str], iou: float
) -> Mistake:
    box, true = _corners([annotation]), image.exact_boxes
    inside = areas(intersections(box, true))[0] / max(areas(box)[0], 1e-9)
    under = (box_iou(box, true)[0] >= iou) | (inside >= INSIDE)
    others = (
        names[each.category]
        for each, is_under in zip(image.objects, under, strict=True)
        if is_under and not each.crowd and each.category != annotation["category_id"]
    )
    return Mistake(image, tuple(box[0].tolist()), annotation["score"], next(others, ""))


def _miss(
    annotation: Annotation, image: LabelledImage, predicted: list[Annotation], iou: float
) -> Mistake:
    """A missed object, with the predicted box that came nearest to finding it.

    That is the most confident box that reaches `iou`, or else the one with the highest IoU.
    """
    box, boxes = _corners([annotation]), _corners(predicted)
    fits, nearest = np.minimum(box_iou(box, boxes)[0], iou), None
    if fits.any():
        best = max(range(len(predicted)), key=lambda n: (fits[n], predicted[n]["score"]))
        nearest = Mistake(image, tuple(boxes[best].tolist()), predicted[best]["score"])
    return Mistake(image, tuple(box[0].tolist()), nearest=nearest)


def _share_of_image(mistake: Mistake) -> float:
    return float(areas(np.array(mistake.box)) / np.prod(mistake.image.shape))


def _corners(annotations: Sequence[Annotation]) -> Boxes:
    boxes = np.array([each["bbox"] for each in annotations], float).reshape(-1, 4)
    boxes[:, 2:] += boxes[:, :2]
    return boxes
