"""A folder of crops: `images/`, `masks/` of the same names, and perhaps scenes in `index.csv`."""

import csv
from pathlib import Path

import cv2

from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.core.images import find_files, read_image
from vine_seg_ros.labels.model import LabelledImage, LabelledObject, LabelSet
from vine_seg_ros.labels.rle import encode_patch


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
        height, width = shape = read_image(path).shape[:2]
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
    """Each crop's scene. The header is the first row with both columns, under any separator."""
    lines = path.read_text("utf-8-sig", errors="replace").splitlines(keepends=True)
    for delimiter in ",;\t|":
        rows = (
            [cell.strip() for cell in row]
            for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        )
        for row in rows:
            header = [cell.lower() for cell in row]
            if "name" in header and "scene" in header:
                name, scene = header.index("name"), header.index("scene")
                return {row[name]: row[scene] for row in rows if len(row) > max(name, scene)}
    raise VineSegError(f"{path} must be UTF-8 text with the columns `name` and `scene`")
