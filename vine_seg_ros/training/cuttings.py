"""Masked objects, to be pasted onto other ground."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from vine_seg_ros.core.arrays import Array, Image
from vine_seg_ros.core.boxes import areas, intersections
from vine_seg_ros.labels import rle
from vine_seg_ros.labels.model import LabelSet
from vine_seg_ros.labels.pictures import frame_of

MOST = 300  # from each source
LONGEST = 256  # pixels that are kept of one
LEAST_PIXELS = 150  # of a mask; smaller ones are mere smudges
# The natural logarithms by which one's width and height change: young vines are thin.
STRETCH_MEAN, STRETCH_DEVIATION = (-0.3, -0.1), (0.5, 0.3)


@dataclass(frozen=True, eq=False)
class _Cutting:
    pixels: Array  # BGR and alpha
    scale: float  # from its pixels to those of the detector's input
    kind: int


class Cuttings:
    """Objects come from each source that has masks, in equal shares."""

    def __init__(self, sources: Sequence[LabelSet], classes: Sequence[str], size: int) -> None:
        """`size` is the longer side of the detector's input."""
        cut = {id(s): _cut(s, classes, size) for s in {id(s): s for s in sources}.values()}
        self._sources = [cut[id(source)] for source in sources if cut[id(source)]]

    def paste(self, rng: np.random.Generator, window: Image, rows: Array, zoom: float) -> Array:
        """Paste one in place, unless it would hide another. Returns the rows with its own."""
        if not self._sources:
            return rows
        source = self._sources[rng.integers(len(self._sources))]
        cutting = source[rng.integers(len(source))]
        scale = cutting.scale * zoom * np.exp(rng.normal(STRETCH_MEAN, STRETCH_DEVIATION))
        width, height = (
            np.maximum(np.array(cutting.pixels.shape[1::-1]) * scale, 2).astype(int).tolist()
        )
        if width > window.shape[1] or height > window.shape[0]:
            return rows
        left, top = rng.integers(0, np.array(window.shape[1::-1]) - (width, height) + 1).tolist()
        box = np.array([[left, top, left + width, top + height]])
        if areas(intersections(box, rows[:, :4])).any():
            return rows
        pixels = cv2.resize(cutting.pixels, (width, height), interpolation=cv2.INTER_AREA)
        pixels = pixels[:, :: rng.choice([-1, 1])]
        alpha, ground = pixels[..., 3:] / 255, window[top : top + height, left : left + width]
        ground[:] = pixels[..., :3] * alpha + ground * (1 - alpha)
        return np.vstack([rows, [*box[0], cutting.kind]])


def _cut(source: LabelSet, classes: Sequence[str], input_size: int) -> list[_Cutting]:
    cuttings = []
    for labelled in source.images[:: len(source.images) // MOST + 1]:
        masked = [o for o in labelled.objects if o.mask and rle.area(o.mask) >= LEAST_PIXELS]
        image = frame_of(labelled).image if masked else np.empty(0)
        for each in masked:
            mask, left, top = rle.decode_patch(each.mask or {})
            cut = image[top : top + mask.shape[0], left : left + mask.shape[1]]
            scale = min(LONGEST / max(mask.shape), 1.0)
            size = [max(round(side * scale), 1) for side in mask.shape[::-1]]
            pixels = cv2.resize(
                np.dstack([cut, mask * np.uint8(255)]), size, interpolation=cv2.INTER_AREA
            )
            kind = classes.index(source.categories[each.category])
            cuttings.append(
                _Cutting(pixels, min(input_size / max(labelled.shape), 1) / scale, kind)
            )
        if len(cuttings) >= MOST:
            break
    return cuttings
