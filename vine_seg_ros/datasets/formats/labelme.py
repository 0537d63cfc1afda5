"""labelme: a JSON file for each image. Shapes of one label and `group_id` are one object."""

import json
from base64 import b64decode, b64encode
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import Any

import cv2
import numpy as np

from vine_seg_ros.core.arrays import Array, Shape
from vine_seg_ros.core.errors import blaming
from vine_seg_ros.core.files import read_limited
from vine_seg_ros.core.images import check_size, decode_image, image_shape
from vine_seg_ros.datasets import rle
from vine_seg_ros.datasets.image_files import copy_image, file_for, image_file_finder
from vine_seg_ros.datasets.labels import Categories, LabelledImage, LabelledObject, LabelSet
from vine_seg_ros.datasets.outlines import outlines
from vine_seg_ros.geometry.patches import clipped

MOST_BYTES = 2**28
AREAS = ("polygon", "rectangle", "oriented_rectangle", "circle", "mask")
MARKS = ("point", "points", "line", "linestrip")
ShapeEntry = dict[str, Any]  # an item of a file's `shapes`


def is_labelme(file: Path) -> bool:
    """Whether a JSON file is labelme's. Only its start is read, since a COCO file can be huge."""
    with file.open("rb") as stream:
        start = stream.read(4096).replace(b"\0", b"")
    return any(key in start for key in (b'"shapes"', b'"imageData"', b'"imagePath"'))


def read_labelme(folder: Path, files: list[Path]) -> LabelSet:
    """Read these files, which lie below the folder."""
    find, categories, images = image_file_finder(folder), Categories(), []
    skipped: Counter[str] = Counter()
    for file in files:
        with blaming(file):
            document = json.loads(read_limited(file, MOST_BYTES))
            entries, named = list(document["shapes"]), document.get("imagePath") or ""
            beside = file.parent / named.replace("\\", "/")
            picture = find(file, named) or (beside if beside.is_file() else None)
            if picture and not document.get("imageHeight"):
                shape = image_shape(picture)
            else:
                shape = int(document["imageHeight"]), int(document["imageWidth"])
            check_size(*shape)
            is_partial = bool((document.get("flags") or {}).get("partial"))
        groups = defaultdict(list)
        for number, entry in enumerate(entries, 1):
            with blaming(f"{file}, shape {number}"):
                if (kind := (entry.get("shape_type") or "polygon").strip().lower()) in MARKS:
                    skipped["shapes without an area, such as points and lines"] += 1
                    continue
                if kind not in AREAS:
                    raise ValueError(f"the shape_type {kind!r} is not one of {', '.join(AREAS)}")
                group = (number,) if entry.get("group_id") is None else entry["group_id"]
                part = _part(kind, entry, shape, categories.number(entry["label"]))
                groups[part.category, group].append(part)
        images.append(
            LabelledImage(
                file.relative_to(folder).as_posix()[: -len(".json")]
                + ((picture or PureWindowsPath(named)).suffix or ".png"),
                shape,
                tuple(map(_united, groups.values())),
                picture,
                partial=is_partial,
                embedded=partial(_embedded, file) if document.get("imageData") else None,
            )
        )
    return LabelSet(tuple(images), dict(categories), skipped)


def _embedded(file: Path) -> bytes:
    return b64decode(json.loads(file.read_bytes())["imageData"])


def _part(kind: str, entry: ShapeEntry, shape: Shape, category: int) -> LabelledObject:
    points = np.array(entry["points"], float).reshape(-1, 2)
    if kind == "rectangle":
        (x1, y1), (x2, y2) = points.min(0).tolist(), points.max(0).tolist()
        return LabelledObject((x1, y1, x2, y2), category)
    if kind == "mask":
        pixels = decode_image(b64decode(entry["mask"]), cv2.IMREAD_GRAYSCALE) > 0
        left, top = map(round, points.min(0))
        mask = rle.encode_patch(*clipped((pixels, left, top), shape), shape)
    else:
        if kind == "circle":
            angles = np.linspace(0, 2 * np.pi, 90)
            radius = np.hypot(*(points[1] - points[0]))
            points = points[0] + radius * np.column_stack([np.cos(angles), np.sin(angles)])
        mask = rle.from_coco([points.ravel().tolist()], shape)
    return LabelledObject(rle.box_of(mask), category, mask=mask)


def _united(parts: list[LabelledObject]) -> LabelledObject:
    if masks := [each.mask for each in parts if each.mask]:
        mask = rle.union(masks)
        return LabelledObject(rle.box_of(mask), parts[0].category, mask=mask)
    x1, y1, x2, y2 = zip(*(each.box for each in parts), strict=True)
    return LabelledObject((min(x1), min(y1), max(x2), max(y2)), parts[0].category)


def write_labelme(
    out: Path, images: Iterable[LabelledImage], names: dict[int, str]
) -> Counter[str]:
    """Write each image with its JSON. Nothing is lost: a mask with holes stays a bitmap."""
    for image in images:
        shapes = [
            {"label": names[each.category], "group_id": group, "flags": {}, **entry}
            for group, each in enumerate(image.objects, 1)
            for entry in _entries(each)
        ]
        document = {
            "version": "5.4.1",
            "flags": {"partial": True} if image.partial else {},
            "shapes": shapes,
            "imagePath": copy_image(image, out).name,
            "imageData": None,
            "imageHeight": image.shape[0],
            "imageWidth": image.shape[1],
        }
        file_for(image, out, ".json").write_text(json.dumps(document))
    return Counter()


def _entries(labelled: LabelledObject) -> list[ShapeEntry]:
    def entry(kind: str, points: Array) -> ShapeEntry:
        return {"shape_type": kind, "points": points.reshape(-1, 2).tolist()}

    if labelled.mask is None:
        return [entry("rectangle", np.array(labelled.box))]
    pixels, left, top = patch = rle.decode_patch(labelled.mask)
    parts, holes = outlines(patch)
    if not holes:
        return [entry("polygon", each) for each in parts]
    corners = np.array([left, top, left + pixels.shape[1] - 1, top + pixels.shape[0] - 1])
    png = cv2.imencode(".png", pixels.astype(np.uint8))[1].tobytes()
    return [{**entry("mask", corners), "mask": b64encode(png).decode()}]
