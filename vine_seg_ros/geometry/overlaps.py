"""Makes the masks of one frame disjoint."""

from collections.abc import Iterator, Sequence

from vine_seg_ros.core.arrays import Array, Mask


def resolve_overlaps(logits: Sequence[Array], bounds: Array) -> list[Mask]:
    """Threshold logits at 0, and give a pixel that several masks claim to the highest logit.

    Each array of logits covers its row of `bounds`: x1, y1, x2, y2. In a tie, the earlier mask
    wins.
    """
    masks = [each > 0 for each in logits]
    boxes = bounds.tolist()
    for first, second in _overlapping(boxes):
        in_first, in_second = (
            _common(boxes[first], boxes[second]),
            _common(boxes[second], boxes[first]),
        )
        first_wins = logits[first][in_first] >= logits[second][in_second]
        masks[first][in_first] &= first_wins
        masks[second][in_second] &= ~first_wins
    return masks


def _overlapping(boxes: list[list[int]]) -> Iterator[tuple[int, int]]:
    """The pairs that share pixels, the lower index first, by a sweep from left to right."""
    order = sorted(range(len(boxes)), key=boxes.__getitem__)
    for place, index in enumerate(order, 1):
        _, top, right, bottom = boxes[index]
        for other in order[place:]:
            x1, y1, x2, y2 = boxes[other]
            if x1 >= right:
                break
            if x1 < x2 and max(top, y1) < min(bottom, y2):
                yield min(index, other), max(index, other)


def _common(box: list[int], other: list[int]) -> tuple[slice, slice]:
    """The rows and columns of a box's patch that the other box covers too."""
    left, top = box[:2]
    return slice(max(other[1] - top, 0), other[3] - top), slice(
        max(other[0] - left, 0), other[2] - left
    )
