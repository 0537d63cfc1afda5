"""From boxes to masks."""

import numpy as np

from vine_seg_ros.core.arrays import Array, Boxes, Image, Mask
from vine_seg_ros.core.boxes import pixel_bounds
from vine_seg_ros.core.crops import square_crop, uncrop
from vine_seg_ros.core.ownership import settle
from vine_seg_ros.perception.detector import infer
from vine_seg_ros.runtimes.choice import Choice
from vine_seg_ros.runtimes.protocol import LARGEST_BATCH


def segment_boxes(segmenter: Choice, image: Image, boxes: Boxes) -> list[Mask]:
    """A mask for each box, over its pixel bounds. No pixel is in two of them."""
    logits: list[Array] = []
    for start in range(0, len(boxes), LARGEST_BATCH):
        crops = np.stack([square_crop(image, box) for box in boxes[start : start + LARGEST_BATCH]])
        logits.extend(infer(segmenter, crops)[:, 0])
    bounds = pixel_bounds(boxes, image.shape[:2])
    return settle([uncrop(*each) for each in zip(logits, boxes, bounds, strict=True)], bounds)
