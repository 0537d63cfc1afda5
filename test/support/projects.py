"""Small projects and label files."""

import json

import numpy as np

from vine_seg_ros.core.images import write_image
from vine_seg_ros.datasets import rle
from vine_seg_ros.datasets.labels import LabelledObject, masked
from vine_seg_ros.frames.frame import Frame

SHAPE = (30, 40)


def picture(seed, shape=SHAPE):
    return np.random.default_rng(seed).integers(0, 256, (*shape, 3), np.uint8)


def add(project, seed, name=None, origin="row", shape=SHAPE, **more):
    return project.add(
        Frame(picture(seed, shape), name or f"{seed}.png", index=seed, **more), origin
    )[0]


def thing(mask, category=1, **more):
    return LabelledObject(category=category, **masked((mask, 0, 0), mask.shape), **more)


def block(x1, y1, x2, y2, shape=SHAPE):
    mask = np.zeros(shape, bool)
    mask[y1:y2, x1:x2] = True
    return mask


def coco_folder(folder, masks, categories=None, with_images=True):
    """`masks` gives, for each image's seed, its masks by category."""
    categories = categories or {1: "trunk"}
    document = {
        "images": [
            {"id": seed, "file_name": f"{seed}.png", "height": SHAPE[0], "width": SHAPE[1]}
            for seed in masks
        ],
        "categories": [{"id": number, "name": name} for number, name in categories.items()],
        "annotations": [
            {
                "image_id": seed,
                "category_id": kind,
                "segmentation": rle.encode_patch(m, 0, 0, SHAPE),
            }
            for seed, objects in masks.items()
            for kind, m in objects
        ],
    }
    folder.mkdir(parents=True)
    (folder / "instances.json").write_text(json.dumps(document))
    for seed in masks if with_images else ():
        write_image(folder / f"{seed}.png", picture(seed))
    return folder
