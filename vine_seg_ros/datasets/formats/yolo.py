"""YOLO text labels: a file for each image, a line for each box or polygon."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from vine_seg_ros.core.arrays import Shape
from vine_seg_ros.core.errors import VineSegError, blaming
from vine_seg_ros.core.files import read_yaml, scalar_text
from vine_seg_ros.core.images import find_files, image_shape
from vine_seg_ros.datasets import rle
from vine_seg_ros.datasets.labels import LabelledImage, LabelledObject, LabelSet, image_finder

SPLITS = ("train", "val", "valid", "test")
NOT_LABELS = {"classes.txt", "readme.txt", "license.txt", *(f"{split}.txt" for split in SPLITS)}


def read_yolo(folder: Path, like: LabelSet | None = None) -> LabelSet:
    """Read a data set's root, or one of its `images` or `labels` folders.

    An image without a text file has no objects. Text files that come without their images, as
    predictions do, refer to the images of `like`.
    """
    folder = folder.absolute()
    pictures = _sibling_path(folder, "labels", "images")
    texts = {path.with_suffix("").as_posix().casefold(): path for path in label_texts(folder)}
    if not texts:
        raise VineSegError(f"{folder} holds no labels: no YOLO .txt")
    skipped: Counter[str] = Counter()
    if paths := find_files(pictures):
        held = _held_out(folder)
        images = [_labelled(path, pictures, texts, held) for path in paths]
        if texts and not any(image.objects for image in images):
            raise VineSegError(f"{next(iter(texts.values()))} has no image of the same name")
        skipped["text files without an image"] = len(texts)
    elif like is not None:
        images = list(_without_images(folder, list(texts.values()), like))
        skipped["text files without an image"] = max(len(texts) - len(images), 0)
    else:
        raise VineSegError(f"YOLO labels need their images, and {pictures} holds none")

    used = {each.category for image in images for each in image.objects}
    names = _class_names(folder) or (dict(enumerate(like.categories.values())) if like else {})
    names = names or ({0: "trunk"} if used <= {0} else {})
    names |= {number: str(number) for number in sorted(used - set(names))}
    return LabelSet(tuple(images), names, +skipped)


def label_texts(folder: Path) -> list[Path]:
    """The text files that may hold labels for the images in or beside this folder."""
    found = find_files(_sibling_path(folder.absolute(), "images", "labels"), frozenset({".txt"}))
    return [
        path
        for path in found
        if path.name.lower() not in NOT_LABELS and "ImageSets" not in path.parts
    ]


def _sibling_path(path: Path, old: str, new: str) -> Path:
    """The path with its last `old` folder swapped for `new`, if that folder exists."""
    for folder in (path, *path.parents):
        if folder.name == old and (folder.with_name(new)).is_dir():
            return folder.with_name(new) / path.relative_to(folder)
    return path


def _labelled(
    path: Path, root: Path, texts: dict[str, Path], held: dict[Path, str]
) -> LabelledImage:
    shape = image_shape(path)
    text = texts.pop(
        _sibling_path(path, "images", "labels").with_suffix("").as_posix().casefold(), None
    )
    name = path.relative_to(root)
    declared = (held[each] for each in (path, *path.parents) if each in held)
    named = (part.lower() for part in name.parts if part.lower() in SPLITS)
    split = next(chain(declared, named), "")
    return LabelledImage(name.as_posix(), shape, _objects(text, shape) if text else (), path, split)


def _without_images(folder: Path, texts: list[Path], like: LabelSet) -> Iterator[LabelledImage]:
    find = image_finder(like.images)
    matched = {image.name: (image.group, text) for text in texts if (image := find(text.name))}
    if not matched:
        raise VineSegError(f"no text file in {folder} is named after a labelled image")
    groups = {group for group, _ in matched.values()}
    for image in like.images:
        if image.name in matched or (image.group in groups and not like.unlabelled):
            found = _objects(matched[image.name][1], image.shape) if image.name in matched else ()
            yield replace(image, objects=found)


def _data_set(folder: Path) -> dict[str, Any]:
    """The folder's data set YAML, whatever its name; empty if there is none."""
    for path in sorted(folder.glob("*.y*ml")):
        content = read_yaml(path)
        with blaming(f"{path} cannot be read"):
            if isinstance(content, dict) and "names" in content:
                if not isinstance(names := content["names"], (list, dict)):
                    raise ValueError("`names` does not list the classes")
                pairs = names.items() if isinstance(names, dict) else enumerate(names)
                splits = {
                    split: [scalar_text(e) for e in (entry if isinstance(entry, list) else [entry])]
                    for split in ("train", "val", "test")
                    if (entry := content.get(split))
                }
                return {**splits, "names": {int(key): scalar_text(name) for key, name in pairs}}
    return {}


def _class_names(folder: Path) -> dict[int, str]:
    """From the nearest classes.txt or data set YAML, up to the folder that holds `labels`."""
    labels = _sibling_path(folder, "images", "labels")
    depth = 2 if "labels" in labels.parts[-2:] else 0
    for place in (folder, labels, *list(folder.parents)[:depth]):
        if (listing := place / "classes.txt").is_file():
            return dict(enumerate(filter(None, map(str.strip, _text(listing).splitlines()))))
        if names := _data_set(place).get("names"):
            return dict(names)
    return {}


def _held_out(root: Path) -> dict[Path, str]:
    """The split of each folder or image that the YAML lists under `val` or `test`."""
    content, held = _data_set(root), {}
    for split in ("val", "test"):
        if content.get(split) and content[split] != content.get("train"):
            for entry in content[split]:
                place = root / entry.removeprefix("../")  # as Roboflow writes it
                with blaming(f"{root}, the YAML's {split}"):
                    listed = _text(place).splitlines() if place.is_file() else [str(place)]
                held.update({root / line.strip(): split for line in listed if line.strip()})
    return held


def _text(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        raise VineSegError(f"{path} is not UTF-8 text; save it as UTF-8") from error


def _objects(path: Path, shape: Shape) -> tuple[LabelledObject, ...]:
    objects = []
    for number, line in enumerate(_text(path).splitlines(), 1):
        if words := line.partition("#")[0].split():
            try:
                objects.append(_object([float(word) for word in words], shape))
            except ValueError as error:
                raise VineSegError(
                    f"{path}, line {number}: {error}. Expected `class x y w h [score]` or a "
                    "polygon, with spaces between and decimal points"
                ) from error
    return tuple(objects)


def _object(numbers: list[float], shape: Shape) -> LabelledObject:
    category, *values = numbers
    if len(values) < 4 or category < 0 or not category.is_integer():
        raise ValueError("too few numbers, or the class is not a whole number")
    score = values.pop() if len(values) % 2 else 1.0
    if not all(-0.5 <= value <= 1.5 for value in values):
        raise ValueError("coordinates must be fractions of the image's size, not pixels")
    points = np.reshape(values, (-1, 2)) * shape[::-1]
    if len(points) == 2:
        (x1, y1), (x2, y2), mask = points[0] - points[1] / 2, points[0] + points[1] / 2, None
    else:
        (x1, y1), (x2, y2) = points.min(0), points.max(0)
        mask = rle.from_coco([points.ravel().tolist()], shape)
    return LabelledObject((float(x1), float(y1), float(x2), float(y2)), int(category), score, mask)
