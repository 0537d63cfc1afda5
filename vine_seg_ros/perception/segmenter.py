"""From boxes to masks."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from vine_seg_ros.core.arrays import Boxes, Image, Mask
from vine_seg_ros.geometry.boxes import pixel_bounds
from vine_seg_ros.geometry.crops import crop_width, square_crop, uncrop
from vine_seg_ros.geometry.overlaps import resolve_overlaps
from vine_seg_ros.perception.detector import checked_finite
from vine_seg_ros.perception.runtimes.protocol import LARGEST_BATCH
from vine_seg_ros.perception.runtimes.selection import LoadedNetwork


def segment_boxes(
    segmenter: LoadedNetwork, image: Image, boxes: Boxes, widths: Sequence[int]
) -> list[Mask]:
    """A mask for each box, over its pixel bounds. No pixel is in two of them.

    Each crop has the narrowest of `widths` that holds its box, and each width its own batches.
    """
    rows, by_width = boxes.tolist(), defaultdict(list)
    for index, box in enumerate(rows):
        by_width[crop_width(box, widths)].append(index)
    batches = [
        (width, indices[start : start + LARGEST_BATCH])
        for width, indices in by_width.items()
        for start in range(0, len(indices), LARGEST_BATCH)
    ]
    # A network empties the processor's caches, so each step is done for all boxes at once.
    crops = [
        np.array([square_crop(image, rows[index], columns=width) for index in indices])
        for width, indices in batches
    ]
    outputs = [segmenter.network(each) for each in crops]
    logits = {
        index: values
        for (_, indices), output in zip(batches, outputs, strict=True)
        for index, values in zip(indices, checked_finite(segmenter, output)[:, 0], strict=True)
    }
    bounds = pixel_bounds(boxes, image.shape[:2])
    pasted = [uncrop(logits[n], rows[n], within) for n, within in enumerate(bounds.tolist())]
    return resolve_overlaps(pasted, bounds)
