"""The segmenter's batches: crops around boxes as imprecise as a detector's."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from vine_seg_ros.core.arrays import Array, Image
from vine_seg_ros.core.crops import CROP_SIZE, square_crop, square_of
from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.labels import rle
from vine_seg_ros.labels.model import LabelSet
from vine_seg_ros.labels.pictures import frame_of
from vine_seg_ros.training.augment import relight

MARGIN = 0.25  # of the square's side, kept around it for the augmentation to move in


@dataclass(frozen=True, eq=False)
class Example:
    """An object with its surroundings. The mask is 0 to 255."""

    image: Image
    mask: Array
    box: Array

    def crop(self) -> tuple[Image, Array]:
        """What the segmenter sees, and should answer."""
        return square_crop(self.image, self.box), square_crop(self.mask, self.box, (0, 0, 0))


def examples_of(labels: LabelSet) -> Iterator[Example]:
    """Every object that has a mask, cut out and shrunk to at most twice the crop's resolution."""
    for labelled in labels.images:
        image = frame_of(labelled).image
        for each, box in zip(labelled.objects, labelled.boxes, strict=True):
            left, top, side = square_of(box)
            if each.mask is None or each.crowd:
                continue
            x1, y1 = (max(int(start - MARGIN * side), 0) for start in (left, top))
            x2, y2 = (int(start + (1 + MARGIN) * side) for start in (left, top))
            parts = image[y1:y2, x1:x2], rle.decode(each.mask)[y1:y2, x1:x2] * np.uint8(255)
            if parts[1].size:
                scale = min(2 * CROP_SIZE / side, 1.0)
                small, mask = (cv2.resize(part, None, fx=scale, fy=scale) for part in parts)
                yield Example(small, mask, (box - (x1, y1, x1, y1)) * scale)


class SegmenterBatches:
    """Makes crops (n, 128, 128, 3) and masks (n, 128, 128) from 0 to 255."""

    def __init__(self, sources: Sequence[LabelSet]) -> None:
        self.examples = [list(examples_of(source)) for source in sources]
        if not all(self.examples):
            raise VineSegError(
                "the segmenter learns from masks, and one of the sources has only boxes"
            )
        # A row holds many more far trunks than near ones, and their few pixels teach little.
        pixels = [
            np.array([min(square_of(each.box)[2], CROP_SIZE) ** 2 for each in source])
            for source in self.examples
        ]
        self._odds = [each / each.sum() for each in pixels]

    def __call__(self, rng: np.random.Generator, size: int, progress: float) -> tuple[Array, Array]:
        crops, masks = zip(*(self._sample(rng) for _ in range(size)), strict=True)
        return np.stack(crops), np.stack(masks)

    def _sample(self, rng: np.random.Generator) -> tuple[Image, Array]:
        crop, mask = self._distorted(rng)
        if rng.random() < 0.4:  # the same trunk on other ground, whose own trunk moves aside
            ground, _ = self._distorted(rng)
            shift = int(rng.integers(CROP_SIZE // 3, CROP_SIZE * 2 // 3))
            ground = np.roll(ground, shift, axis=1)
            alpha = mask.astype(np.float32) / 255
            # Lit apart, so that "the dark thing" is no longer the answer.
            crop = cv2.blendLinear(relight(rng, crop), ground, alpha, 1 - alpha)
        if rng.random() < 0.2:  # a far trunk has few pixels
            side = int(rng.integers(32, 96))
            crop = cv2.resize(
                cv2.resize(crop, (side, side), interpolation=cv2.INTER_AREA), crop.shape[:2]
            )
        return relight(rng, crop), mask

    def _distorted(self, rng: np.random.Generator) -> tuple[Image, Array]:
        """A crop after mirroring, leaning and thinning or thickening, around a jittered box."""
        source = rng.integers(len(self.examples))
        example = self.examples[source][rng.choice(len(self._odds[source]), p=self._odds[source])]
        left, top, side = square_of(example.box)
        centre = np.array([left, top]) + side / 2
        angle, stretch = rng.normal(0, 0.2), np.exp(rng.normal(0, 0.25)) * rng.choice([-1, 1])
        linear = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]) * [
            stretch,
            1,
        ]
        matrix = np.column_stack([linear, centre - linear @ centre])
        image, mask = (
            cv2.warpAffine(part, matrix, example.image.shape[1::-1], borderMode=cv2.BORDER_REFLECT)
            for part in (example.image, example.mask)
        )
        centre += rng.normal(0, 0.04 * side, 2)
        half = side / 2 * np.exp(rng.normal(0, 0.12))
        return Example(image, mask, np.concatenate([centre - half, centre + half])).crop()
