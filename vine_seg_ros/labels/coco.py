"""COCO instance files."""

import json
import shutil
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

import numpy as np
from pycocotools import mask as coco_mask

from vine_seg_ros.core.arrays import Shape
from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.core.files import replacing
from vine_seg_ros.core.images import check_size
from vine_seg_ros.core.instances import Instances
from vine_seg_ros.labels import rle
from vine_seg_ros.labels.model import LabelledImage, LabelledObject, LabelSet

MAX_BYTES = 2**30


def read_coco(path: Path, like: LabelSet | None = None) -> LabelSet:
    """Read a data set, or a bare list of results whose ids are those of `like`."""
    if path.stat().st_size > MAX_BYTES:
        raise VineSegError(f"{path} is larger than the limit of 1 GiB")
    with _blaming(f"{path} is not a COCO file"):
        document = json.loads(path.read_bytes())
        if isinstance(document, list):
            if like is None or len({image.id for image in like.images}) < len(like.images):
                raise ValueError("a bare list of results needs the COCO file that its ids refer to")
            images, categories, annotations = like.images, like.categories, document
        else:
            images = tuple(_image(path, entry) for entry in document["images"])
            categories = {
                int(entry["id"]): entry["name"].strip() for entry in document["categories"]
            }
            annotations = list(document["annotations"])
        shapes = {image.id: image.shape for image in images}
        if len(shapes) < len(images):
            raise ValueError("two images have the same id")

    objects = defaultdict(list)
    for number, entry in enumerate(annotations, 1):
        with _blaming(f"{path}, annotation {number}"):
            if entry["image_id"] not in shapes or int(entry["category_id"]) not in categories:
                raise ValueError("its image or category is not listed")
            objects[entry["image_id"]].append(_object(entry, shapes[entry["image_id"]]))
    return LabelSet(
        tuple(replace(image, objects=tuple(objects[image.id])) for image in images), categories
    )


@contextmanager
def _blaming(place: str) -> Iterator[None]:
    try:
        yield
    except KeyError as error:
        raise VineSegError(f"{place}: {error} is missing") from error
    except (ValueError, TypeError, AttributeError, OverflowError, VineSegError) as error:
        raise VineSegError(f"{place}: {error}") from error


def _image(path: Path, entry: dict[str, Any]) -> LabelledImage:
    name = entry["file_name"].replace("\\", "/")
    shape = int(entry["height"]), int(entry["width"])
    check_size(*shape)
    places = (path.parent / folder / name for folder in (".", "images", path.stem))
    return LabelledImage(name, shape, (), next(filter(Path.is_file, places), None), id=entry["id"])


def _object(entry: dict[str, Any], shape: Shape) -> LabelledObject:
    mask = rle.from_coco(entry["segmentation"], shape) if entry.get("segmentation") else None
    x, y, width, height = map(
        float, coco_mask.toBbox(mask) if mask and not entry.get("bbox") else entry["bbox"]
    )
    score, crowd = float(entry.get("score", 1)), bool(entry.get("iscrowd"))
    return LabelledObject(
        (x, y, x + width, y + height), int(entry["category_id"]), score, mask, crowd
    )


class CocoWriter:
    """Streams images and annotations to disk, so memory does not grow with the recording."""

    def __init__(self, images: IO[str], annotations: IO[str], classes: Sequence[str]) -> None:
        self._images, self._annotations = images, annotations
        self.categories = {name: number for number, name in enumerate(dict.fromkeys(classes), 1)}
        self.image_count = self.object_count = 0

    def add(self, name: str, found: Instances, stamp_ns: int | None = None) -> None:
        """Append an image, also one in which nothing was found."""
        self.image_count += 1
        image = {
            "id": self.image_count,
            "file_name": name,
            "height": found.shape[0],
            "width": found.shape[1],
        }
        _append(
            self._images,
            image if stamp_ns is None else {**image, "stamp_ns": stamp_ns},
            self.image_count,
        )
        for index, (x1, y1, x2, y2) in enumerate(found.boxes.tolist()):
            self.object_count += 1
            entry: dict[str, Any] = {
                "id": self.object_count,
                "image_id": self.image_count,
                "category_id": self.categories[found.classes[index]],
                "bbox": [round(value, 2) for value in (x1, y1, x2 - x1, y2 - y1)],
                "area": round((x2 - x1) * (y2 - y1), 2),
                "iscrowd": 0,
                "score": round(float(found.scores[index]), 5),
            }
            if (patch := found.patches[index]) is not None:
                left, top = found.bounds[index, :2].tolist()
                entry.update(
                    segmentation=rle.encode_patch(patch, left, top, found.shape),
                    area=int(np.count_nonzero(patch)),
                )
            _append(self._annotations, entry, self.object_count)


def _append(stream: IO[str], entry: dict[str, Any], number: int) -> None:
    stream.write((",\n" if number > 1 else "\n") + json.dumps(entry))


@contextmanager
def write_coco(path: Path, classes: Sequence[str], maker: str) -> Iterator[CocoWriter]:
    """The file appears only when the block succeeds, and replaces only one of the same maker."""
    opening = f'{{"info": {json.dumps({"description": maker})}, '
    if path.exists():
        with path.open("rb") as older:
            if older.read(len(opening)) != opening.encode():
                raise VineSegError(
                    f"{path} is not from {maker} and may hold labels; choose another --out"
                )
    with (
        replacing(path) as scratch,
        scratch.open("w") as document,
        TemporaryFile("w+", dir=path.parent) as annotations,
    ):
        writer = CocoWriter(document, annotations, classes)
        categories = [{"id": number, "name": name} for name, number in writer.categories.items()]
        document.write(f'{opening}"categories": {json.dumps(categories)},\n"images": [')
        yield writer
        document.write('],\n"annotations": [')
        annotations.seek(0)
        shutil.copyfileobj(annotations, document)
        document.write("]}\n")
