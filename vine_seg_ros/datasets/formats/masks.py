"""A folder with `images/`, and a mask image of the same name for each in `masks/`."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from vine_seg_ros.core.arrays import Array
from vine_seg_ros.core.errors import VineSegError, blaming
from vine_seg_ros.core.images import find_files, image_shape, read_image, write_image
from vine_seg_ros.datasets.image_files import copy_image, file_for
from vine_seg_ros.datasets.labels import (
    MOST_OBJECTS,
    Categories,
    LabelledImage,
    LabelledObject,
    LabelSet,
    masked,
)
from vine_seg_ros.geometry.patches import Patch

CLASS_LIST = "objects.json"  # for each mask, the class of value 1, 2 and so on
ENDINGS = ("", "_mask", "-mask", "_label", "_seg")


def mask_pairs(folder: Path) -> list[tuple[Path, Path | None]]:
    """Each image with its mask, which may add an ending such as `_mask` to the name."""

    def key(path: Path, below: str) -> str:
        return path.relative_to(folder / below).with_suffix("").as_posix().casefold()

    masks = {key(path, "masks"): path for path in find_files(folder / "masks")}
    masks = {path.stem.casefold(): path for path in masks.values() if len(masks) == 1} | masks
    images = find_files(folder / "images")
    pairs = [
        (
            image,
            next(filter(None, (masks.get(key(image, "images") + end) for end in ENDINGS)), None),
        )
        for image in images
    ]
    if not any(mask for _, mask in pairs):
        raise VineSegError(f"no mask in {folder / 'masks'} is named after an image in images/")
    return pairs


def read_masks(folder: Path) -> LabelSet:
    """Read each pixel value as an object or, if all masks are binary, each connected component."""
    categories, listed = Categories(), {}
    if (folder / CLASS_LIST).is_file():
        with blaming(folder / CLASS_LIST):
            for name, classes in json.loads((folder / CLASS_LIST).read_bytes()).items():
                listed[name] = [categories.number(each) for each in classes]
    pairs = mask_pairs(folder)
    paired = [(image, mask) for image, mask in pairs if mask]
    by_value = bool(listed) or any(_numbers_objects(_values(mask)) for _, mask in paired)

    images = []
    for image, mask in paired:
        values, name = _values(mask), image.relative_to(folder / "images").as_posix()
        if values.shape != image_shape(image):
            raise VineSegError(f"{mask} is not the size of its image")
        if not by_value:
            values = cv2.connectedComponents((values > 0).view(np.uint8))[1]
        with blaming(mask):
            objects = tuple(
                LabelledObject(
                    category=listed[name][value - 1] if listed else categories.number("trunk"),
                    **masked(patch, values.shape),
                )
                for value, patch in _patches(values)
            )
        images.append(LabelledImage(name, values.shape, objects, image))
    skipped = Counter({"images without a mask": len(pairs) - len(paired)})
    return LabelSet(tuple(images), dict(categories), +skipped)


def _values(path: Path) -> Array:
    """Read a mask image as one number for each colour, with 0 for black or transparent."""
    pixels = read_image(path, cv2.IMREAD_UNCHANGED)
    if pixels.ndim == 3:
        alpha, pixels = pixels[..., 3:], pixels[..., :3]
        if alpha.size and alpha.min() < alpha.max():
            pixels = np.maximum(pixels, 1) * (alpha > alpha.max() // 2)
        if path.suffix.lower() not in (".jpg", ".jpeg") and np.ptp(pixels, axis=2).any():
            return np.asarray(pixels @ np.array([1, 2**16, 2**32]))
        pixels = pixels.max(2)
    if pixels.dtype == np.uint8 and pixels.max() >= 200:
        # A soft edge, or JPEG's ringing, is thin; an object of a middle value is not.
        middle = ((pixels > 30) & (pixels < 200)).view(np.uint8)
        flat = cv2.morphologyEx(pixels, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) == 0
        if not (flat & middle).any():
            return (pixels > 127).view(np.uint8)
    return pixels


def _numbers_objects(values: Array) -> bool:
    """Whether the pixel values are object numbers, and not just foreground and background."""
    return (values.dtype == np.uint16 and values.max() < 2**16 - 1) or len(_present(values)) > 1


def _present(values: Array) -> Array:
    return np.unique(values[values != 0])


def _patches(values: Array) -> Iterator[tuple[int, Patch]]:
    if len(present := _present(values)) > MOST_OBJECTS:
        raise ValueError(f"it has {len(present)} objects, and the limit is {MOST_OBJECTS}")
    for value in present.tolist():
        mask = values == value
        left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
        yield value, (mask[top : top + height, left : left + width], left, top)


def write_masks(out: Path, images: Iterable[LabelledImage], names: dict[int, str]) -> Counter[str]:
    """Write 16-bit PNGs in which value i is object i. Returns what the format cannot hold."""
    lost: Counter[str] = Counter()
    classes = {}
    for image in images:
        copy_image(image, out / "images")
        kept = tuple(each for each in image.objects if each.mask)
        found = replace(image, objects=kept).instances(names)
        values, classes[image.name] = found.label_image(), found.classes
        write_image(file_for(image, out / "masks", ".png"), values)
        drawn = sum(np.count_nonzero(each) for each in found.patches if each is not None)
        lost["objects that have only a box"] += len(image.objects) - len(kept)
        lost["pixels that another object covers"] += int(drawn - np.count_nonzero(values))
    (out / CLASS_LIST).write_text(json.dumps(classes, indent=1))
    return lost
