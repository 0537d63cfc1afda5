"""Writes a YOLO data set as Ultralytics reads it."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import yaml

from vine_seg_ros.datasets import rle
from vine_seg_ros.datasets.image_files import copy_image, file_for
from vine_seg_ros.datasets.labels import LabelledImage
from vine_seg_ros.datasets.outlines import joined, outlines


def write_yolo(
    out: Path, images: Iterable[LabelledImage], names: dict[int, str], polygons: bool
) -> Counter[str]:
    """Classes count from 0 in the order of `names`. Returns what the format cannot hold."""
    lost: Counter[str] = Counter()
    indices, splits = {number: index for index, number in enumerate(names)}, set()
    for image in images:
        splits.add(image.split)
        copy_image(image, out / "images" / image.split)
        lines = []
        for each in image.objects:
            if polygons and each.mask:
                parts, holes = outlines(rle.decode_patch(each.mask))
                points = joined(parts + holes)
                lost["holes and gaps between parts, which hairlines now cross"] += (
                    len(parts + holes) - 1
                )
            else:
                start, end = np.reshape(each.box, (2, 2))
                points = np.array([(start + end) / 2, end - start])
                lost["masks, of which only the boxes are kept"] += each.mask is not None
            numbers = " ".join(f"{value:.7f}" for value in (points / image.shape[::-1]).flat)
            lines.append(f"{indices[each.category]} {numbers}\n")
        file_for(image, out / "labels" / image.split, ".txt").write_text("".join(lines))

    # Ultralytics insists on both splits.
    folders = {
        name: f"images/{name if name in splits else min(splits)}" for name in ("train", "val")
    }
    folders |= {"test": "images/test"} if "test" in splits else {}
    content = {**folders, "names": dict(enumerate(names.values()))}
    (out / "data.yaml").write_text(yaml.safe_dump(content, sort_keys=False))
    return lost
