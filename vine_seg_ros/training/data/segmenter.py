"""The segmenter's batches: crops around boxes as imprecise as a detector's."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import cv2
import numpy as np

from vine_seg_ros.core.arrays import Array, Image
from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.datasets import rle
from vine_seg_ros.datasets.image_files import load_frame
from vine_seg_ros.datasets.labels import LabelledImage, LabelSet
from vine_seg_ros.geometry.crops import CROP_SIZE, GREY, square_crop, square_of
from vine_seg_ros.training.data.augment import cast_shadow, relight
from vine_seg_ros.training.data.sampling import once_each, site_weights

MARGIN = 0.25  # of the square's side, kept around it for the augmentation to move in
TRIES = 20  # to find a sample that fits a narrow crop


@dataclass(frozen=True, eq=False)
class Example:
    """An object with its surroundings. The mask is 0 to 255."""

    image: Image
    mask: Array
    box: Array

    def crop(self) -> tuple[Image, Array]:
        """The segmenter's input and its target mask."""
        return square_crop(self.image, self.box), square_crop(self.mask, self.box, (0, 0, 0))


def examples_of(labels: LabelSet) -> Iterator[Example]:
    """Every object that has a mask, cut out and shrunk to at most twice the crop's resolution."""
    return (each for labelled in labels.images for each in _examples_in(labelled))


def _examples_in(labelled: LabelledImage) -> list[Example]:
    masked = [
        (each.mask, np.array(each.box)) for each in labelled.objects if each.mask and not each.crowd
    ]
    image, examples = load_frame(labelled).image if masked else np.empty(0), []
    for mask, box in masked:
        left, top, side = square_of(box)
        x1, y1 = (max(int(start - MARGIN * side), 0) for start in (left, top))
        x2, y2 = (int(start + (1 + MARGIN) * side) for start in (left, top))
        parts = image[y1:y2, x1:x2], rle.decode(mask)[y1:y2, x1:x2] * np.uint8(255)
        if parts[1].size:
            scale = min(2 * CROP_SIZE / side, 1.0)
            small, alpha = (cv2.resize(part, None, fx=scale, fy=scale) for part in parts)
            examples.append(Example(small, alpha, (box - (x1, y1, x1, y1)) * scale))
    return examples


class _Source:
    """A source's examples, with the outline and the probability of each."""

    def __init__(self, labels: LabelSet) -> None:
        with ThreadPoolExecutor() as pool:
            by_image = list(pool.map(_examples_in, labels.images))
        self.examples = [each for examples in by_image for each in examples]
        if not self.examples:
            raise VineSegError(
                "the segmenter learns from masks, and one of the sources has only boxes"
            )
        self.outlines = [_outline(each) for each in self.examples]
        # A row holds many more far trunks than near ones, and their few pixels teach little.
        pixels = [min(square_of(each.box)[2], CROP_SIZE) ** 2 for each in self.examples]
        weights = np.repeat(site_weights(labels.images), list(map(len, by_image))) * pixels
        self.cumulative = weights.cumsum()[:-1] / weights.sum()


def _outline(example: Example) -> Array:
    """The corners of the mask's convex hull; of the box, if the mask is empty."""
    points = cv2.findNonZero(example.mask)
    return (example.box if points is None else cv2.convexHull(points)).reshape(-1, 2)


class SegmenterBatches:
    """Makes crops (n, 128, width, 3) and masks (n, 128, width) from 0 to 255."""

    def __init__(self, sources: Sequence[LabelSet], widths: Sequence[int] = (CROP_SIZE,)) -> None:
        """Each batch has one of the `widths`."""
        self._sources = once_each(_Source, sources)
        self._widths = [*widths, CROP_SIZE]  # whole crops have the most to learn

    def __call__(self, rng: np.random.Generator, size: int, progress: float) -> tuple[Array, ...]:
        width = int(rng.choice(self._widths))
        crops, masks = zip(*(self._sample(rng, width) for _ in range(size)), strict=True)
        return np.stack(crops), np.stack(masks)

    def _sample(self, rng: np.random.Generator, width: int) -> tuple[Image, Array]:
        crop, mask = self._distorted(rng, width)
        if rng.random() < 0.4:  # the same trunk on other ground, whose own trunk moves aside
            ground, _ = self._distorted(rng, CROP_SIZE)
            shift = int(rng.integers(CROP_SIZE // 4, CROP_SIZE * 3 // 4))
            ground = np.roll(ground, shift - (CROP_SIZE - width) // 2, axis=1)[:, :width]
            alpha = mask.astype(np.float32) / 255
            # Lit apart, so that "the dark thing" is no longer the answer.
            crop = cv2.blendLinear(relight(rng, crop), ground, alpha, 1 - alpha)
        if rng.random() < 0.15:  # a hose in front, beyond which the trunk goes on
            heights = rng.uniform(0, CROP_SIZE) + rng.normal(0, width / 6, 2)
            ends = (0, int(heights[0])), (width, int(heights[1]))
            grey, thickness = int(rng.integers(10, 120)), int(rng.integers(1, 4))
            for part, colour in ((crop, (grey,) * 3), (mask, (0,))):
                cv2.line(part, *ends, colour, thickness, cv2.LINE_AA)
        if rng.random() < 0.25:
            crop = cast_shadow(rng, crop)
        if rng.random() < 0.1:  # a far trunk has few pixels
            scale = rng.uniform(0.25, 0.75)
            small = cv2.resize(crop, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
            crop = cv2.resize(small, (width, CROP_SIZE))
        return relight(rng, crop), mask

    def _distorted(self, rng: np.random.Generator, width: int) -> tuple[Image, Array]:
        """A randomly distorted crop and mask, of an object that roughly fits this width."""
        for _ in range(TRIES):
            source = self._sources[rng.integers(len(self._sources))]
            index = source.cumulative.searchsorted(rng.random())
            example, matrix = source.examples[index], _distortion(rng, source.examples[index].box)
            if np.abs(source.outlines[index] @ matrix[0, :2] + matrix[0, 2]).max() < 0.6 * width:
                break
        matrix[:, 2] += (width - 1) / 2, (CROP_SIZE - 1) / 2
        # Beyond a frame's edge, inference sees grey.
        border = cv2.BORDER_REFLECT if rng.random() < 0.7 else cv2.BORDER_CONSTANT
        crop, mask = (
            cv2.warpAffine(part, matrix, (width, CROP_SIZE), borderMode=border, borderValue=fill)
            for part, fill in ((example.image, GREY), (example.mask, (0, 0, 0)))
        )
        return crop, mask


def _distortion(rng: np.random.Generator, box: Array) -> Array:
    """The affine map to a crop's centre: mirrored, leaned, thinned or thickened, and jittered."""
    left, top, side = square_of(box)
    centre = np.array([left, top]) + side / 2 + rng.normal(0, 0.035 * side, 2)
    angle = rng.normal(0, 0.15 if rng.random() < 0.75 else 0.6)
    stretch = np.exp(rng.normal(0, 0.3)) * (1 if rng.random() < 0.5 else -1)
    rotation = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    linear = rotation * (stretch, 1) * CROP_SIZE / side * np.exp(rng.normal(0.02, 0.14))
    return np.column_stack([linear, -linear @ centre])
