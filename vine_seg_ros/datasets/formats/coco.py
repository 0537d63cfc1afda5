"""COCO instance files."""

import json
import shutil
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

from pycocotools import mask as coco_mask

from vine_seg_ros.core.arrays import Shape
from vine_seg_ros.core.errors import VineSegError, blaming
from vine_seg_ros.core.files import replacing
from vine_seg_ros.core.images import check_size
from vine_seg_ros.core.units import NANOSECONDS
from vine_seg_ros.datasets import rle
from vine_seg_ros.datasets.image_files import copy_image
from vine_seg_ros.datasets.labels import LabelledImage, LabelledObject, LabelSet, Thresholds

MAX_BYTES = 2**30


def read_coco(path: Path, like: LabelSet | None = None) -> LabelSet:
    """Read a data set, or a bare list of results whose ids are those of `like`."""
    if path.stat().st_size > MAX_BYTES:
        raise VineSegError(f"{path} is larger than the limit of 1 GiB")
    with blaming(f"{path} is not a COCO file"):
        document = json.loads(path.read_bytes())
        if isinstance(document, list):
            if (
                like is None
                or like.unlabelled
                or len({image.id for image in like.images}) < len(like.images)
            ):
                raise ValueError("a bare list of results needs the COCO file that its ids refer to")
            images, categories, annotations = like.images, like.categories, document
        else:
            images = tuple(_image(path, entry) for entry in document["images"])
            categories = {
                int(entry["id"]): entry["name"].strip() for entry in document["categories"]
            }
            annotations = list(document["annotations"])
        thresholds = _thresholds(document)
        shapes = {image.id: image.shape for image in images}
        if len(shapes) < len(images):
            raise ValueError("two images have the same id")

    objects = defaultdict(list)
    for number, entry in enumerate(annotations, 1):
        with blaming(f"{path}, annotation {number}"):
            if entry["image_id"] not in shapes or int(entry["category_id"]) not in categories:
                raise ValueError("its image or category is not listed")
            objects[entry["image_id"]].append(_object(entry, shapes[entry["image_id"]]))
    images = tuple(replace(image, objects=tuple(objects[image.id])) for image in images)
    return LabelSet(images, categories, thresholds=thresholds)


def _thresholds(document: Any) -> Thresholds | None:
    """The thresholds that `write_coco` put into `info`. Other programs put anything there."""
    info = document.get("info") if isinstance(document, dict) else None
    if not isinstance(info, dict) or "default_confidence" not in info:
        return None
    values = [float(info[each.name]) for each in fields(Thresholds)]
    if not all(0 <= each <= 1 for each in values):
        raise ValueError("a confidence in its info is not from 0 to 1")
    return Thresholds(*values)


def _image(path: Path, entry: dict[str, Any]) -> LabelledImage:
    name = entry["file_name"].replace("\\", "/")
    shape = int(entry["height"]), int(entry["width"])
    check_size(*shape)
    split = path.stem.removeprefix("instances_")  # COCO's own layout, and CVAT's
    folders = (".", "images", path.stem, "../images", f"../{split}", f"../images/{split}")
    places = (path.parent / folder / name for folder in folders)
    stamp_ns = None if entry.get("stamp_ns") is None else int(entry["stamp_ns"])
    if not 0 <= (stamp_ns or 0) < 2**31 * NANOSECONDS:
        raise ValueError(f"the stamp_ns of {name} is out of range")
    return LabelledImage(
        name,
        shape,
        (),
        next(filter(Path.is_file, places), None),
        id=entry["id"],
        partial=bool(entry.get("partial")),
        reviewed=bool(entry.get("reviewed", True)),
        stamp_ns=stamp_ns,
    )


def _object(entry: dict[str, Any], shape: Shape) -> LabelledObject:
    mask = rle.from_coco(entry["segmentation"], shape) if entry.get("segmentation") else None
    x, y, width, height = map(
        float, coco_mask.toBbox(mask) if mask and not entry.get("bbox") else entry["bbox"]
    )
    score, crowd = float(entry.get("score", 1)), bool(entry.get("iscrowd"))
    return LabelledObject(
        (x, y, x + width, y + height), int(entry["category_id"]), score, mask, crowd
    )


@dataclass(frozen=True)
class EncodedImage:
    """An image's entry and annotations as JSON text, still without ids and file name."""

    name: str
    entry: str
    annotations: list[str]


def encode_image(image: LabelledImage) -> EncodedImage:
    """Serialise an image's labels. This is the slow part of writing, and can be done in advance."""
    entry: dict[str, Any] = {"height": image.shape[0], "width": image.shape[1]}
    entry |= {} if image.stamp_ns is None else {"stamp_ns": image.stamp_ns}
    entry |= {"partial": True} if image.partial else {}
    entry |= {} if image.reviewed else {"reviewed": False}
    annotations = [json.dumps(_annotation(each)) for each in image.objects]
    return EncodedImage(image.name, json.dumps(entry), annotations)


def _annotation(labelled: LabelledObject) -> dict[str, Any]:
    (x1, y1, x2, y2), mask = labelled.box, labelled.mask
    entry = {
        "category_id": labelled.category,
        "bbox": [round(value, 2) for value in (x1, y1, x2 - x1, y2 - y1)],
        "area": rle.area(mask) if mask else round((x2 - x1) * (y2 - y1), 2),
        "iscrowd": int(labelled.crowd),
        "score": round(labelled.score, 5),
    }
    return entry | ({"segmentation": mask} if mask else {})


class CocoWriter:
    """Streams images and annotations to disk, so memory does not grow with the recording."""

    def __init__(self, images: IO[str], annotations: IO[str]) -> None:
        self._images, self._annotations = images, annotations
        self.image_count = self.object_count = 0

    def add(self, image: LabelledImage) -> None:
        """Append an image, also one in which nothing was found."""
        self.add_encoded(encode_image(image))

    def add_encoded(self, image: EncodedImage) -> None:
        """Append what `encode_image` made."""
        self.image_count += 1
        _append(
            self._images, self.image_count, f'"file_name": {json.dumps(image.name)}', image.entry
        )
        for each in image.annotations:
            self.object_count += 1
            _append(self._annotations, self.object_count, f'"image_id": {self.image_count}', each)


def _append(stream: IO[str], number: int, member: str, entry: str) -> None:
    """Write a JSON object with its id and one more member put in front."""
    separator = ",\n" if number > 1 else "\n"
    stream.write(f'{separator}{{"id": {number}, {member}, {entry[1:]}')


def check_maker(path: Path, maker: str) -> None:
    """Raise if the file exists and another `maker`, such as `vine-seg segment`, wrote it."""
    opening = f'{{"info": {{"description": {json.dumps(maker)}'.encode()
    if path.exists():
        with path.open("rb") as older:
            if older.read(len(opening)) != opening:
                raise VineSegError(
                    f"{path} is not from {maker} and may hold labels; choose another --out"
                )


@contextmanager
def write_coco(
    path: Path, names: dict[int, str], maker: str, thresholds: Thresholds | None = None
) -> Iterator[CocoWriter]:
    """Write a COCO file, atomically. It replaces only a file that the same `maker` wrote."""
    check_maker(path, maker)
    with (
        replacing(path) as scratch,
        scratch.open("w") as document,
        TemporaryFile("w+", dir=path.parent) as annotations,
    ):
        writer = CocoWriter(document, annotations)
        categories = [{"id": number, "name": name} for number, name in names.items()]
        info = {"description": maker, **(asdict(thresholds) if thresholds else {})}
        document.write(f'{{"info": {json.dumps(info)}, "categories": {json.dumps(categories)},')
        document.write('\n"images": [')
        yield writer
        document.write('],\n"annotations": [')
        annotations.seek(0)
        shutil.copyfileobj(annotations, document)
        document.write("]}\n")


def write_data_set(
    out: Path, images: Iterable[LabelledImage], names: dict[int, str]
) -> Counter[str]:
    """Write `instances.json`, and the images into `images/`. Nothing is lost."""
    with write_coco(out / "instances.json", names, "vine-seg export") as writer:
        for image in images:
            copy_image(image, out / "images")
            writer.add(image)
    return Counter()
