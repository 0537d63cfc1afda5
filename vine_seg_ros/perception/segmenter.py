"""From boxes to masks."""

import numpy as np

from vine_seg_ros.core.arrays import Array, Boxes, Image, Mask
from vine_seg_ros.core.boxes import areas, intersections, pixel_bounds
from vine_seg_ros.core.crops import square_crop, uncrop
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


def settle(logits: list[Array], bounds: Array) -> list[Mask]:
    """Threshold each patch. A contested pixel goes to the surer one; in a tie, to the earlier."""
    masks = [each > 0 for each in logits]
    common = intersections(bounds, bounds)
    for first, second in np.argwhere(np.triu(areas(common), 1)).tolist():
        in_first, in_second = (
            _window(common[first, second], bounds[each]) for each in (first, second)
        )
        first_wins = logits[first][in_first] >= logits[second][in_second]
        masks[first][in_first] &= first_wins
        masks[second][in_second] &= ~first_wins
    return masks


def _window(inner: Array, outer: Array) -> tuple[slice, slice]:
    return slice(inner[1] - outer[1], inner[3] - outer[1]), slice(
        inner[0] - outer[0], inner[2] - outer[0]
    )
