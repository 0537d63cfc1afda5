"""The detector's batches: mosaics of rescaled, squeezed and relit images."""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import lru_cache

import cv2
import numpy as np

from vine_seg_ros.core.arrays import Array, Image, Shape
from vine_seg_ros.datasets.image_files import load_frame
from vine_seg_ros.datasets.labels import LabelledImage, LabelSet
from vine_seg_ros.geometry.boxes import areas
from vine_seg_ros.geometry.letterbox import Letterbox
from vine_seg_ros.networks.detector import STRIDE
from vine_seg_ros.networks.teacher import TOKEN_STRIDE
from vine_seg_ros.training.data.augment import cast_shadow, relight
from vine_seg_ros.training.data.copy_paste import CopyPaste
from vine_seg_ros.training.data.posts import draw_post
from vine_seg_ros.training.data.samples import Sample, cropped, mixed_up
from vine_seg_ros.training.data.sampling import once_each, site_weights
from vine_seg_ros.training.data.teacher_tokens import NO_TOKEN, TeacherTokens

INPUT_SIZE = 640  # the longer side of a frame at inference
# Heights and widths. The network is convolutional, so it can learn on less than a frame; but it
# finds no trunk taller than those that it has seen whole.
CANVASES = ((384, 384), (512, 288))
NO_MOSAIC_FROM = 0.88  # of the steps; after it, samples are closer to what inference sees
FINAL_ZOOM = (-0.25, 0.2)  # from then on
CACHED_SIZE = 896  # the longer side of an image in memory; enlarged samples then stay sharp
CACHED_BYTES = 2e9  # of images in memory
EVERYWHERE = (-1e5, -1e5, 1e5, 1e5)


@dataclass(frozen=True)
class Augmentation:
    """How far samples differ from their images. Zoom and squeeze are natural logarithms.

    A window is one tile of a mosaic, or the whole sample.
    """

    zoom: tuple[float, float]
    squeeze: float  # the deviation of width against height; squeezing makes young vines
    relit: float  # the share of windows whose light and colours change
    pasted: float = 0.0  # the mean number of objects that are pasted into a window
    posts: float = 0.0  # and of posts that are drawn into it
    mixed: float = 0.0  # the share of windows through which another one shows faintly


AUGMENTATIONS = {
    "strong": Augmentation((-0.8, 0.4), 0.22, 1.0),
    "mild": Augmentation((-0.3, 0.35), 0.12, 0.5),
    "pasted": Augmentation((-0.5, 0.75), 0.22, 0.8, pasted=0.8, posts=0.2, mixed=0.15),
}


class DetectorBatches:
    """Makes images, their objects' rows padded with class -1, and where each class is labelled.

    That third array is (batch, classes, height / 8, width / 8). It is false in a crowd's box, in a
    partly labelled image, and for a class that the image's source does not list. With a teacher,
    its tokens come fourth, as (batch, height / 16, width / 16, channels).
    """

    def __init__(
        self,
        sources: Sequence[LabelSet],
        classes: Sequence[str],
        augment: str = "strong",
        pasted: Sequence[LabelSet] = (),
        teacher: Callable[[Sequence[LabelledImage]], TeacherTokens] | None = None,
    ) -> None:
        """Objects are pasted from `pasted`, or else from the sources themselves."""
        self._augmentation = AUGMENTATIONS[augment]
        self._numbers = {name.casefold(): number for number, name in enumerate(classes)}
        self._copy_paste = CopyPaste(
            pasted or sources if self._augmentation.pasted else (), classes, INPUT_SIZE
        )
        # Drawn posts are for a detector of trunks; to any other, a post might be its object.
        self._posts = self._augmentation.posts * (self._numbers.keys() - {"post"} == {"trunk"})

        self._images: list[tuple[LabelledImage, dict[int, str]]] = []
        self._sources = once_each(self._add_source, sources)
        self._tokens = teacher([image for image, _ in self._images]) if teacher else None
        shapes = [Letterbox.around(image.shape, CACHED_SIZE).content for image, _ in self._images]
        cached = int(CACHED_BYTES / 3 / np.prod(shapes, 1).mean())
        self._load = lru_cache(maxsize=cached)(self._read)
        with ThreadPoolExecutor() as pool:  # now, or each of a GPU's feeding processes would
            deque(pool.map(self._load, range(len(shapes))[:cached]), maxlen=0)

    def __call__(self, rng: np.random.Generator, size: int, progress: float) -> tuple[Array, ...]:
        shape = CANVASES[rng.integers(len(CANVASES))]
        samples = [self._mosaic(rng, shape, final=progress >= NO_MOSAIC_FROM) for _ in range(size)]
        objects = np.full((size, max(1, *(len(s.objects) for s in samples)), 5), -1, np.float32)
        labelled = np.ones((size, len(self._numbers), shape[0] // STRIDE, shape[1] // STRIDE), bool)
        for padded, cells, sample in zip(objects, labelled, samples, strict=True):
            padded[: len(sample.objects)] = sample.objects
            for x1, y1, x2, y2, kind in sample.ignored.astype(int).tolist():
                rows, columns = (
                    slice(a // STRIDE, -(-b // STRIDE)) for a, b in ((y1, y2), (x1, x2))
                )
                cells[kind, rows, columns] = False
        batch = np.stack([each.image for each in samples]), objects, labelled
        if self._tokens is None:
            return batch
        centres = slice(TOKEN_STRIDE // 2, None, TOKEN_STRIDE)
        return *batch, self._tokens[np.stack([each.tokens[centres, centres] for each in samples])]

    def _add_source(self, source: LabelSet) -> tuple[int, Array]:
        """List its images. Returns the first one's index, and their cumulative probabilities."""
        first = len(self._images)
        self._images += [(image, source.categories) for image in source.images]
        return first, site_weights(source.images).cumsum()[:-1]

    def _read(self, index: int) -> Sample:
        """A whole image, at the size at which it is cached."""
        labelled, categories = self._images[index]
        numbers = {key: self._numbers.get(name.casefold()) for key, name in categories.items()}
        height, width = Letterbox.around(labelled.shape, CACHED_SIZE).content
        kinds = np.array([numbers[each.category] for each in labelled.objects], float)
        rows = np.column_stack([labelled.boxes * width / labelled.shape[1], kinds])
        crowd, learnt = np.array([each.crowd for each in labelled.objects], bool), ~np.isnan(kinds)
        # A source that lists no class at all holds only background.
        listed = numbers.values() or self._numbers.values()
        unknown = [n for n in self._numbers.values() if labelled.partial or n not in listed]
        ignored = np.vstack([rows[learnt & crowd], *((*EVERYWHERE, each) for each in unknown)])
        image = cv2.resize(load_frame(labelled).image, (width, height))
        tokens = self._tokens.numbers[index] if self._tokens else np.full((1, 1), NO_TOKEN, "i4")
        return Sample(image, rows[learnt & ~crowd], ignored, tokens)

    def _mosaic(self, rng: np.random.Generator, shape: Shape, final: bool) -> Sample:
        height, width = shape
        tiles = [(0, 0, width, height)]
        if not final and rng.random() < 0.4:
            y, x = (int(rng.integers(side // 4, side * 3 // 4)) for side in shape)
            tiles = [(0, 0, x, y), (x, 0, width, y), (0, y, x, height), (x, y, width, height)]
        canvas, tokens = np.empty((*shape, 3), np.uint8), np.empty(shape, np.int32)
        objects, ignored = [], []
        for x1, y1, x2, y2 in tiles:
            zoom = np.exp(rng.uniform(*(FINAL_ZOOM if final else self._augmentation.zoom)))
            window = self._augmented(
                rng, self._window(rng, np.array([x2 - x1, y2 - y1]), zoom), zoom
            )
            canvas[y1:y2, x1:x2], tokens[y1:y2, x1:x2] = window.image, window.tokens
            shift = np.array([x1, y1, x1, y1, 0])
            objects.append(window.objects + shift)
            ignored.append(window.ignored + shift)
        return Sample(canvas, np.concatenate(objects), np.concatenate(ignored), tokens)

    def _window(self, rng: np.random.Generator, size: Array, zoom: float) -> Sample:
        """A random part of a random image, `size` (width, height) pixels large.

        At a `zoom` of 1, it has the scale at which inference sees that image.
        """
        first, cumulative = self._sources[rng.integers(len(self._sources))]
        whole = self._load(first + int(cumulative.searchsorted(rng.random())))
        squeeze = np.exp(rng.normal(-0.03, self._augmentation.squeeze))
        scale = zoom * min(INPUT_SIZE / max(whole.image.shape[:2]), 1) * np.array([squeeze, 1])
        slack = np.array(whole.image.shape[1::-1]) - size / scale
        corner = slack * rng.random(2)
        if len(whole.objects) and rng.random() < 0.5:  # most of a vineyard photo is leaves
            middle = whole.objects[rng.integers(len(whole.objects)), :4].reshape(2, 2).mean(0)
            corner = middle - size / scale * rng.uniform(0.15, 0.85, 2)
            corner = corner.clip(np.minimum(slack, 0), np.maximum(slack, 0))
        corner += rng.normal(0, 12, 2)
        if rng.random() < 0.5:  # mirrored
            corner[0], scale[0] = corner[0] + size[0] / scale[0], -scale[0]
        return cropped(whole, corner, scale, size)

    def _augmented(self, rng: np.random.Generator, window: Sample, zoom: float) -> Sample:
        shares, size = self._augmentation, np.array(window.image.shape[1::-1])
        if rng.random() < shares.mixed:
            window = mixed_up(window, self._window(rng, size, zoom), rng.uniform(0, 0.4))
        window = self._with_more_objects(rng, window, zoom)
        image = window.image
        if rng.random() < shares.relit:
            image = relight(rng, cast_shadow(rng, image) if rng.random() < 0.2 else image)
        return replace(window, image=image)

    def _with_more_objects(self, rng: np.random.Generator, window: Sample, zoom: float) -> Sample:
        """The window with drawn posts and pasted objects."""
        image: Image = window.image.copy()
        rows = window.objects
        for _ in range(rng.poisson(self._posts)):
            box = draw_post(rng, image, rows[:, :4], zoom)
            if box is not None and areas(box).all() and "post" in self._numbers:
                rows = np.vstack([rows, [*box[0], self._numbers["post"]]])
        for _ in range(rng.poisson(self._augmentation.pasted)):
            rows = self._copy_paste.paste(rng, image, rows, zoom)
        covered = image[..., 1] != window.image[..., 1]
        return Sample(image, rows, window.ignored, np.where(covered, NO_TOKEN, window.tokens))
