"""Makes many augmented training samples from a few labelled frames."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import cv2
import numpy as np

from vine_seg_ros.core.arrays import Array, Image
from vine_seg_ros.datasets import rle
from vine_seg_ros.datasets.image_files import load_frame
from vine_seg_ros.datasets.labels import LabelledImage
from vine_seg_ros.datasets.prompts import click_point
from vine_seg_ros.labelling.dropclick.pixels import (
    ColourSampler,
    cell_centres,
    encoder_scale,
    rescaled,
)
from vine_seg_ros.networks.sam import MULTIPLE, STRIDE

UNKNOWN, BACKGROUND = -2, -1  # instance ids of unlabelled pixels, and of the background
CROP_SHARE = 0.75  # a sample's side, as a share of the resolution
MAX_OVERSAMPLING = 2.5  # source pixels for each of the encoder's, along one axis
POINTS_PER_OBJECT = 600
MAX_OBJECTS = 24  # in a sample; memory grows with them
ALIGNED = 0.4  # above this `_alignment`, frames are rotated only a little
Objects = list[tuple[int, float]]  # each one's class, and its area before cropping


@dataclass(frozen=True, eq=False)
class Sample:
    """An input for the encoder, with its ground truth. Positions are in its pixels.

    The truth is given at p points: first the centres of all mask cells, then random ones around
    each of the n objects.
    """

    image: Image
    points: Array  # (p, 2)
    colours: Array  # (p, 6), from ColourSampler
    instance_ids: Array  # (p,): an object's index, BACKGROUND or UNKNOWN
    clicks: Array  # (n, 2)
    boxes: Array  # (n, 4)
    classes: Array  # (n,)
    partial: bool = False  # whether its frame shows objects without labels


@dataclass(frozen=True, eq=False)
class _Source:
    image: Image
    instance_ids: Array  # float32, which OpenCV can warp
    boxes: Array
    objects: Objects
    oversampling: float  # its pixels for each of the encoder's, along one axis


class SampleGenerator:
    """Rotates, zooms and relights frames, and pastes objects in. Samples are reproducible."""

    def __init__(
        self, frames: Sequence[LabelledImage], classes: Sequence[int], resolution: int, seed: int
    ) -> None:
        self._frames, self._classes = frames, classes
        self._resolution, self._seed = resolution, seed
        self._side = round(CROP_SHARE * resolution / MULTIPLE) * MULTIPLE
        self._source = lru_cache(maxsize=16)(self._read)
        self._order = np.random.default_rng(seed).permutation(len(frames)).tolist()
        self._donors = [
            index for index, frame in enumerate(frames) if any(each.mask for each in frame.objects)
        ]
        self._max_angle = 0.2 if _alignment(frames) > ALIGNED else np.pi

    def make(self, number: int) -> Sample:
        """The sample with this number, which alone decides it for a given seed."""
        rng = np.random.default_rng([self._seed, number])
        source = self._source(index := self._order[number % len(self._order)])
        side = round(self._side * source.oversampling)
        centre = rng.uniform(0.2, 0.8, 2) * source.image.shape[1::-1]
        if len(source.boxes) and rng.random() < 0.7:
            box = rng.choice(source.boxes)
            centre = (centre + box[:2] + box[2:]) / 3 + rng.normal(0, side / 10, 2)
        image, instance_ids, objects = self._warped(
            rng, source, centre, np.full(2, side / 2), side, 1.0
        )
        for _ in range(rng.integers(1, 6) if rng.random() < 0.75 else 0):
            self._paste(rng, image, instance_ids, objects, source.oversampling)
        sample = self._sampled(rng, _relit(rng, image), instance_ids.astype(np.int32), objects)
        return replace(sample, partial=self._frames[index].partial)

    def _read(self, index: int) -> _Source:
        """Load a frame at its working scale, with a map of instance ids."""
        frame = self._frames[index]
        scale = encoder_scale(frame.shape, self._resolution)
        oversampling = float(np.clip(1 / scale, 1, MAX_OVERSAMPLING))
        instance_ids = np.full(frame.shape, UNKNOWN if frame.partial else BACKGROUND, np.float32)
        masked = [each for each in frame.objects if each.mask and not each.crowd]
        for each in frame.objects:
            if each not in masked:
                x1, y1, x2, y2 = (max(round(value), 0) for value in each.box)
                instance_ids[y1:y2, x1:x2] = UNKNOWN
        for number, each in enumerate(masked):
            assert each.mask is not None
            instance_ids[rle.decode(each.mask)] = number
        image = rescaled(load_frame(frame).image, scale * oversampling)
        return _Source(
            image,
            cv2.resize(instance_ids, image.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT),
            np.reshape([each.box for each in masked], (-1, 4)) * scale * oversampling,
            [
                (
                    self._classes.index(each.category),
                    rle.area(each.mask or {}) * (scale * oversampling) ** 2,
                )
                for each in masked
            ],
            oversampling,
        )

    def _warped(
        self,
        rng: np.random.Generator,
        source: _Source,
        at: Array,
        to: Array,
        side: int,
        scale: float,
    ) -> tuple[Image, Array, Objects]:
        """Rotate the source and zoom it by about `scale`, with its point `at` moved to `to`."""
        angle = rng.uniform(-self._max_angle, self._max_angle)
        zoom = scale * np.exp(rng.uniform(-0.2, 0.45) + rng.normal(0, 0.08, 2))
        linear = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        linear = linear * zoom * (rng.choice([-1, 1]), 1)
        matrix = np.column_stack([linear, to - linear @ at])
        image = cv2.warpAffine(source.image, matrix, (side, side), borderValue=(104, 116, 124))
        instance_ids = cv2.warpAffine(
            source.instance_ids,
            matrix,
            (side, side),
            flags=cv2.INTER_NEAREST,
            borderValue=(BACKGROUND,),
        )
        return image, instance_ids, [(kind, area * zoom.prod()) for kind, area in source.objects]

    def _paste(
        self,
        rng: np.random.Generator,
        image: Image,
        instance_ids: Array,
        objects: Objects,
        oversampling: float,
    ) -> None:
        """Paste in an object from any frame, often touching another. The arguments are changed."""
        donor = self._source(int(rng.choice(self._donors)))
        if not donor.objects:
            return
        number = rng.integers(len(donor.objects))
        box, taken = donor.boxes[number], np.argwhere(instance_ids[::8, ::8] >= 0)[:, ::-1] * 8
        place = rng.uniform(0, len(image), 2)
        if len(taken) and rng.random() < 0.75:
            place = rng.choice(taken) + rng.normal(0, (box[2:] - box[:2]).max() / 3, 2)
        pixels, donor_ids, added = self._warped(
            rng,
            donor,
            (box[:2] + box[2:]) / 2,
            place,
            len(image),
            oversampling / donor.oversampling,
        )
        mask = donor_ids == number
        covered = np.bincount(
            instance_ids[mask & (instance_ids >= 0)].astype(int), minlength=len(objects)
        )
        whole = np.bincount(instance_ids[instance_ids >= 0].astype(int), minlength=len(objects))
        if (covered <= 0.3 * whole).all():
            alpha = cv2.GaussianBlur(mask.astype(np.float32), (3, 3), 0)
            image[:] = cv2.blendLinear(pixels, image, alpha, 1 - alpha)
            instance_ids[mask] = len(objects)
            objects.append(added[number])

    def _sampled(
        self, rng: np.random.Generator, image: Image, instance_ids: Array, objects: Objects
    ) -> Sample:
        """Choose the points at which the loss is taken, and shrink the image for the encoder."""
        oversampling = len(image) / self._side
        renumbered = np.where(instance_ids >= 0, UNKNOWN, instance_ids)
        kept, clicks, boxes = list[int](), [], []
        points = [cell_centres((self._side // STRIDE,) * 2, STRIDE) * oversampling]
        for number in rng.permutation(np.unique(instance_ids[instance_ids >= 0]))[:MAX_OBJECTS]:
            mask = instance_ids == number
            left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
            cut = min(left, top) == 0 or len(image) in (left + width, top + height)
            if cut and mask.sum() < max(objects[number][1] / 3, (2 * STRIDE * oversampling) ** 2):
                continue  # a sliver at the edge: neither an object nor background
            renumbered[mask] = len(kept)
            kept.append(objects[number][0])
            clicks.append(click_point(mask))
            boxes.append((left, top, left + width, top + height))
            offsets = rng.uniform(-0.15, 1.15, (POINTS_PER_OBJECT, 2)) * (width + 4, height + 4)
            points.append(
                np.clip(offsets + np.array([left, top]) - 2, 0, len(image) - 1) // 1 + 0.5
            )
        where = np.concatenate(points)
        columns, rows = where.astype(int).T
        return Sample(
            cv2.resize(image, (self._side, self._side), interpolation=cv2.INTER_AREA),
            (where / oversampling).astype(np.float32),
            ColourSampler(image).at(where),
            renumbered[rows, columns].astype(np.int8),
            np.reshape(clicks, (-1, 2)) / oversampling,
            np.reshape(boxes, (-1, 4)) / oversampling,
            np.array(kept, np.int64),
        )


def _alignment(frames: Sequence[LabelledImage]) -> float:
    """How much objects share a direction: 0 if not at all, as from above; 1 if parallel."""
    elongations = []
    for mask in [each.mask for frame in frames for each in frame.objects if each.mask][:200]:
        moments = cv2.moments(rle.decode_patch(mask)[0].astype(np.uint8))
        elongation = complex(moments["mu20"] - moments["mu02"], 2 * moments["mu11"])
        elongations.append(elongation / (moments["mu20"] + moments["mu02"] + 1))
    return float(abs(np.mean(elongations)))


def _relit(rng: np.random.Generator, image: Image) -> Image:
    """Jitter gain and gamma, but mildly: a labeller stays with one camera, where colour helps."""
    gain = np.exp(rng.normal(0, 0.15) + rng.normal(0, 0.02, 3))
    curve = (np.arange(256)[None, :, None] / 255) ** np.exp(rng.normal(0, 0.1)) * gain
    return cv2.LUT(image, np.clip(curve * 255, 0, 255).astype(np.uint8))
