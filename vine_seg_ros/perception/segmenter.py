"""From boxes to masks."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from vine_seg_ros.core.arrays import Boxes, Image, Mask
from vine_seg_ros.core.boxes import pixel_bounds
from vine_seg_ros.core.crops import crop_width, square_crop, uncrop
from vine_seg_ros.core.ownership import settle
from vine_seg_ros.perception.detector import infer
from vine_seg_ros.runtimes.choice import Choice
from vine_seg_ros.runtimes.protocol import LARGEST_BATCH


def segment_boxes(
    segmenter: Choice, image: Image, boxes: Boxes, widths: Sequence[int]
) -> list[Mask]:
    """A mask for each box, over its pixel bounds. No pixel is in two of them.

    Each crop has the narrowest of `widths` that holds its box, and each width its own batches.
    """
    by_width = defaultdict(list)
    for index, box in enumerate(boxes):
        by_width[crop_width(box, widths)].append(index)
    bounds, logits = pixel_bounds(boxes, image.shape[:2]), {}
    for width, indices in by_width.items():
        for start in range(0, len(indices), LARGEST_BATCH):
            batch = indices[start : start + LARGEST_BATCH]
            crops = np.stack([square_crop(image, boxes[each], columns=width) for each in batch])
            for index, (values,) in zip(batch, infer(segmenter, crops), strict=True):
                logits[index] = uncrop(values, boxes[index], bounds[index])
    return settle([logits[index] for index in range(len(boxes))], bounds)
