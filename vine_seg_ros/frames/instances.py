"""The objects that were detected or segmented in one frame."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from vine_seg_ros.core.arrays import Array, Boxes, Mask, Shape
from vine_seg_ros.geometry.boxes import pixel_bounds


@dataclass(frozen=True, eq=False)
class Instances:
    """Boxes with scores, classes and, where they were segmented, masks that do not overlap.

    A mask is kept as a patch over its box, so nothing here costs a full frame per instance.
    """

    shape: Shape  # of the frame
    boxes: Boxes
    scores: Array
    classes: tuple[str, ...]
    patches: tuple[Mask | None, ...]  # each covers its row of `bounds`; None if not segmented
    ids: tuple[int, ...] = ()  # track ids; empty without tracking

    @classmethod
    def of_boxes(
        cls, shape: Shape, boxes: Boxes, scores: Array | None = None, classes: Sequence[str] = ()
    ) -> "Instances":
        """Instances without masks; by default, trunks with a score of 1."""
        count = len(boxes)
        scores = np.ones(count, np.float32) if scores is None else scores
        return cls(shape, boxes, scores, tuple(classes) or ("trunk",) * count, (None,) * count)

    def __len__(self) -> int:
        return len(self.boxes)

    @cached_property
    def bounds(self) -> Array:
        """The boxes as integer slice bounds inside the frame."""
        return pixel_bounds(self.boxes, self.shape)

    def take(self, indices: Sequence[int]) -> "Instances":
        """The instances at these positions."""
        rows = list(indices)
        return Instances(
            self.shape,
            self.boxes[rows],
            self.scores[rows],
            tuple(self.classes[row] for row in rows),
            tuple(self.patches[row] for row in rows),
            tuple(self.ids[row] for row in rows if self.ids),
        )

    def mask(self, index: int) -> Mask:
        """One instance's mask over the whole frame."""
        return self.take([index]).paint(np.zeros(self.shape, bool), [True])

    def label_image(self) -> Array:
        """A uint16 image in which 0 is background and i is instance i - 1."""
        return self.paint(np.zeros(self.shape, np.uint16), range(1, len(self) + 1))

    def paint(self, canvas: Array, values: Sequence[int]) -> Array:
        """Write each instance's value under its mask, in place."""
        for (x1, y1, x2, y2), patch, value in zip(
            self.bounds.tolist(), self.patches, values, strict=True
        ):
            if patch is not None:
                canvas[y1:y2, x1:x2][patch] = value
        return canvas
