"""The frames that are timed: real photos, with boxes of real trunks' shapes, sizes and places."""

import sys

import cv2
import numpy as np

from benchmarks.measures import DATA
from vine_seg_ros.datasets.formats.reading import read_labels
from vine_seg_ros.datasets.image_files import load_frame


def real_workload(shape, frames, trunks):
    """Images (frames, height, width, 3), and for each its boxes, drawn from all labelled trunks."""
    if not DATA.is_dir():
        sys.exit(f"This benchmark needs the data sets in {DATA}.")
    labels, rng = read_labels(DATA / "vineyards" / "train.json"), np.random.default_rng(0)
    size = np.array(shape[::-1])
    boxes = []
    for image in labels.images:
        for each, box in zip(image.objects, image.boxes.reshape(-1, 2, 2), strict=True):
            if labels.categories[each.category] == "trunk" and not each.crowd:
                centre = box.mean(0) / image.shape[::-1] * size
                half = (box[1] - box[0]) / 2 * shape[0] / image.shape[0]
                boxes.append(np.clip([centre - half, centre + half], 0, size).ravel())
    wide = [each for each in labels.images if each.shape[1] > each.shape[0]]
    photos = (
        load_frame(wide[index]).image for index in rng.choice(len(wide), frames, replace=False)
    )
    images = np.stack([cv2.resize(each, size.tolist()) for each in photos])
    return images, rng.choice(np.array(boxes, np.float32), (frames, trunks))
