"""Synthetic training images: each from another vineyard and viewpoint."""

from pathlib import Path

import numpy as np

from vine_seg_ros.core.arrays import Shape
from vine_seg_ros.core.images import write_image
from vine_seg_ros.core.progress import Progress, silent
from vine_seg_ros.datasets.formats.coco import write_coco
from vine_seg_ros.datasets.labels import LabelledImage, objects_of
from vine_seg_ros.simulation.renderer import render
from vine_seg_ros.simulation.viewpoints import random_camera
from vine_seg_ros.simulation.vineyard import Vineyard

FIRST_SEED = 2**32  # above every seed that a rendered row can have, so no row is ever trained on


def render_stills(
    out: Path, count: int, shape: Shape, seed: int, progress: Progress = silent, posts: bool = False
) -> None:
    """Write `out/images/` and their COCO labels, `out/instances.json`, with `posts` if asked."""
    names = {1: "trunk", 2: "post"} if posts else {1: "trunk"}
    with write_coco(out / "instances.json", names, "vine-seg render") as labels:
        for index in range(count):
            vineyard = Vineyard(FIRST_SEED * (seed + 1) + index)
            camera = random_camera(np.random.default_rng([seed, index]), vineyard, shape)
            view, name = render(vineyard, camera), f"{index:05}.jpg"
            write_image(out / "images" / name, view.image)
            objects = objects_of(view.trunks, {"trunk": 1})
            objects += objects_of(view.posts, {"post": 2}) if posts else ()
            labels.add(LabelledImage(name, shape, objects))
            progress(index + 1, count, "")
