"""Copy-paste augmentation: masked objects, pasted at other sizes onto other ground."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from vine_seg_ros.core.arrays import Array, Image
from vine_seg_ros.datasets import rle
from vine_seg_ros.datasets.image_files import load_frame
from vine_seg_ros.datasets.labels import LabelSet
from vine_seg_ros.geometry.boxes import areas, intersections
from vine_seg_ros.training.data.sampling import once_each, site_weights

MOST_IMAGES = 400  # of each source, whose objects are kept in memory
LONGEST = 320  # pixels that are kept of an object
LEAST_PIXELS = 400  # of a mask; smaller ones are mere smudges
MOST_ENLARGED = 2.5
IN_THE_ROW = 0.6  # the share that stands level with a labelled object, at about its height
STRETCH_MEAN, STRETCH_DEVIATION = -0.2, 0.35  # natural logarithms of width: young vines are thin
BACKGROUND = -1  # the class of an object that is not to be found, such as a person


@dataclass(frozen=True, eq=False)
class _Cutout:
    pixels: Array  # BGR and alpha
    height: float  # as the detector would see it in its own image
    kind: int
    weight: float


class CopyPaste:
    """Pastes masked objects. Each source gives an equal share of them, as does each site in it."""

    def __init__(self, sources: Sequence[LabelSet], classes: Sequence[str], size: int) -> None:
        """`size` is the longer side of the detector's input. Other classes are background."""
        shares = once_each(lambda source: _cut(source, classes, size), sources)
        self._cutouts = [each for share in shares for each in share]
        totals = [sum(each.weight for each in share) for share in shares]
        self._cumulative = np.cumsum(
            [
                each.weight / total
                for share, total in zip(shares, totals, strict=True)
                for each in share
            ]
        )

    def paste(self, rng: np.random.Generator, window: Image, rows: Array, zoom: float) -> Array:
        """Paste a random object into `window`, unless it would overlap a labelled one.

        `rows` are the window's objects as x1, y1, x2, y2, class. Returns them with the new one.
        """
        if not self._cutouts:
            return rows
        cutout = self._cutouts[self._cumulative.searchsorted(rng.uniform(0, self._cumulative[-1]))]
        box = _place(rng, cutout, window.shape[:2], rows, zoom)
        left, top, right, bottom = box.tolist()
        if min(left, top) < 0 or right > window.shape[1] or bottom > window.shape[0]:
            return rows
        if areas(intersections(box[None], rows[:, :4])).any():
            return rows
        pixels = cv2.resize(
            cutout.pixels, (right - left, bottom - top), interpolation=cv2.INTER_AREA
        )
        pixels = pixels[:, :: rng.choice([-1, 1])].astype(np.float32)
        colour, alpha, ground = (
            pixels[..., :3],
            pixels[..., 3:] / 255,
            window[top:bottom, left:right],
        )
        colour *= ((ground.mean() + 20) / (colour.mean() + 20)) ** rng.uniform(0, 0.7)  # its light
        ground[:] = np.minimum(colour, 255) * alpha + ground * (1 - alpha)
        return rows if cutout.kind == BACKGROUND else np.vstack([rows, [*box, cutout.kind]])


def _place(
    rng: np.random.Generator, cutout: _Cutout, shape: tuple[int, ...], rows: Array, zoom: float
) -> Array:
    """A box for the object, which may reach beyond the window."""
    height = cutout.height * zoom * np.exp(rng.normal(0.1, 0.5))
    bottom = height + rng.random() * (shape[0] - height)
    if len(rows) and cutout.kind != BACKGROUND and rng.random() < IN_THE_ROW:
        _, top, _, foot, _ = rows[rng.integers(len(rows))]
        height, bottom = (foot - top) * np.exp(rng.normal(0, 0.25)), foot + rng.normal(0, 3)
    own_height, own_width = cutout.pixels.shape[:2]
    height = max(min(height, MOST_ENLARGED * own_height), 16)
    stretch = np.exp(rng.normal(STRETCH_MEAN, STRETCH_DEVIATION))
    width = max(height * own_width / own_height * stretch, 3)
    left = rng.random() * (shape[1] - width)
    return np.array([left, bottom - height, left + width, bottom]).round().astype(int)


def _cut(source: LabelSet, classes: Sequence[str], input_size: int) -> list[_Cutout]:
    if not source.images:
        return []
    cutouts, images = [], source.images[:: len(source.images) // MOST_IMAGES + 1]
    numbers = {name.casefold(): number for number, name in enumerate(classes)}
    for labelled, weight in zip(images, site_weights(images).tolist(), strict=True):
        masked = [
            o
            for o in labelled.objects
            if o.mask and not o.crowd and rle.area(o.mask) >= LEAST_PIXELS
        ]
        image = load_frame(labelled).image if masked else np.empty(0)
        for each in masked:
            mask, left, top = rle.decode_patch(each.mask or {})
            cut = image[top : top + mask.shape[0], left : left + mask.shape[1]]
            scale = min(LONGEST / max(mask.shape), 1.0)
            size = [max(round(side * scale), 1) for side in mask.shape[::-1]]
            alpha = cv2.GaussianBlur(mask * np.uint8(255), (3, 3), 0.7)
            pixels = cv2.resize(np.dstack([cut, alpha]), size, interpolation=cv2.INTER_AREA)
            height = len(mask) * min(input_size / max(labelled.shape), 1)
            kind = numbers.get(source.categories[each.category].casefold(), BACKGROUND)
            cutouts.append(_Cutout(pixels, height, kind, weight))
    return cutouts
