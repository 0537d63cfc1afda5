"""Gives each pixel one owner."""

from collections.abc import Sequence

from vine_seg_ros.core.arrays import Array, Mask
from vine_seg_ros.core.boxes import box_iou


def settle(logits: Sequence[Array], bounds: Array) -> list[Mask]:
    """Threshold each patch. A contested pixel goes to the surer one; in a tie, to the earlier."""
    masks = [each > 0 for each in logits]
    boxes = bounds.tolist()
    for first, second in zip(
        *(each.tolist() for each in box_iou(bounds, bounds).nonzero()), strict=True
    ):
        if first >= second:
            continue
        in_first, in_second = (
            _common(boxes[first], boxes[second]),
            _common(boxes[second], boxes[first]),
        )
        first_wins = logits[first][in_first] >= logits[second][in_second]
        masks[first][in_first] &= first_wins
        masks[second][in_second] &= ~first_wins
    return masks


def _common(box: list[int], other: list[int]) -> tuple[slice, slice]:
    """The rows and columns of a box's patch that the other box covers too."""
    left, top = box[:2]
    return slice(max(other[1] - top, 0), other[3] - top), slice(
        max(other[0] - left, 0), other[2] - left
    )
