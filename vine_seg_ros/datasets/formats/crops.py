"""A folder of crops: `images/`, `masks/` of the same names, and perhaps scenes in `index.csv`."""

import csv
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np

from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.core.images import find_files, image_shape, read_image, write_image
from vine_seg_ros.core.tables import as_text, read_table
from vine_seg_ros.datasets.formats.masks import CLASS_LIST
from vine_seg_ros.datasets.image_files import load_frame
from vine_seg_ros.datasets.labels import LabelledImage, LabelledObject, LabelSet
from vine_seg_ros.datasets.rle import decode, encode_patch
from vine_seg_ros.geometry.crops import CROP_SIZE, square_crop


def are_crops(folder: Path) -> bool:
    """Whether each image is one object: the folder has an index, or only small squares."""
    shapes = map(image_shape, find_files(folder / "images"))
    small = (height == width <= 2 * CROP_SIZE for height, width in shapes)
    return (folder / "index.csv").is_file() or (not (folder / CLASS_LIST).exists() and all(small))


def read_crops(folder: Path) -> LabelSet:
    """Read crops whose masks are non-zero on the trunk."""
    masks = {path.stem: path for path in find_files(folder / "masks")}
    scenes = _scenes(folder / "index.csv") if (folder / "index.csv").is_file() else None
    images = []
    for path in find_files(folder / "images"):
        if path.stem not in masks:
            raise VineSegError(f"{path} has no mask of the same name in {folder / 'masks'}")
        if scenes is not None and path.stem not in scenes:
            raise VineSegError(f"{folder / 'index.csv'} has no row named {path.stem}")
        height, width = shape = image_shape(path)
        grey = read_image(masks[path.stem], cv2.IMREAD_GRAYSCALE | cv2.IMREAD_ANYDEPTH)
        if grey.shape != shape:
            raise VineSegError(f"{masks[path.stem]} is not the size of its image")
        mask = encode_patch(grey > grey.max() // 2, 0, 0, shape)
        trunk = LabelledObject((0, 0, width, height), 1, mask=mask)
        images.append(
            LabelledImage(path.name, shape, (trunk,), path, scenes[path.stem] if scenes else "")
        )
    return LabelSet(tuple(images), {1: "trunk"})


def _scenes(path: Path) -> dict[str, str]:
    rows = read_table(path, {"name": ("name",), "scene": ("scene",)})
    return {row["name"]: row["scene"] for _, row in rows}


def write_crops(out: Path, images: Iterable[LabelledImage], names: dict[int, str]) -> Counter[str]:
    """Write each object's square crop and its mask. Returns what the format cannot hold."""
    lost: Counter[str] = Counter()
    rows = [("name", "scene", "class")]
    for image in images:
        pixels = load_frame(image).image
        for each, box in zip(image.objects, image.boxes, strict=True):
            if each.mask is None:
                lost["objects that have only a box"] += 1
                continue
            stem = re.sub(r"[^\w-]", "_", Path(image.name).stem)[-60:]
            name = f"{len(rows):06}_{stem}"
            mask = square_crop(decode(each.mask) * np.uint8(255), box, (0, 0, 0))
            write_image(out / "images" / f"{name}.png", square_crop(pixels, box))
            write_image(out / "masks" / f"{name}.png", (mask > 127) * np.uint8(255))
            rows.append((name, as_text(image.group), as_text(names[each.category])))
    if len(rows) == 1:
        raise VineSegError("crops need masks, and the frames have none")
    with (out / "index.csv").open("w", newline="", encoding="utf-8") as stream:
        csv.writer(stream).writerows(rows)
    return lost
