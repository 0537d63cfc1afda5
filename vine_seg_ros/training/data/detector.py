"""The detector's batches: mosaics of rescaled, squeezed and relit images."""

from collections import deque
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import lru_cache

import cv2
import numpy as np

from vine_seg_ros.core.arrays import Array, Image, Shape
from vine_seg_ros.datasets.image_files import load_frame
from vine_seg_ros.datasets.labels import LabelSet
from vine_seg_ros.geometry.boxes import areas, clip_boxes, pixel_bounds
from vine_seg_ros.geometry.crops import GREY, sampling_grid
from vine_seg_ros.geometry.letterbox import Letterbox
from vine_seg_ros.networks.detector import STRIDE
from vine_seg_ros.training.data.augment import cast_shadow, leaf_mask, relight, turn_leaves
from vine_seg_ros.training.data.copy_paste import CopyPaste
from vine_seg_ros.training.data.posts import draw_post
from vine_seg_ros.training.data.sampling import site_weights

INPUT_SIZE = 640  # the longer side of a frame at inference
# Heights and widths. The network is convolutional, so it can learn on less than a frame; but it
# finds no trunk taller than those that it has seen whole.
CANVASES = ((384, 384), (512, 288))
CALM_FROM = 0.88  # of the schedule; after it, whole images and milder changes
LEAST_KEPT = 0.25  # of a box's area, for it to stay labelled when cut
MOST_HIDDEN = 0.4  # of a box's area, for it to stay labelled behind leaves
CALM_ZOOM = (-0.25, 0.2)
KEPT_SIZE = 896  # the longer side of an image in memory; enlarged samples then stay sharp
KEPT_BYTES = 2e9  # of images in memory
EVERYWHERE = (-1e5, -1e5, 1e5, 1e5)


@dataclass(frozen=True)
class Variety:
    """How far samples stray from their images. Zoom and squeeze are natural logarithms."""

    zoom: tuple[float, float]
    squeeze: float  # the deviation of width against height; squeezing makes young vines
    relit: float  # the share of samples
    pasted: float = 0.0  # the mean number of objects that are pasted into a window
    posts: float = 0.0  # and of posts that are drawn into it
    mixed: float = 0.0  # the share of windows through which another one shows faintly
    behind_leaves: float = 0.0  # the share that is out of focus, behind another's sharp leaves
    autumn: float = 0.0  # the share whose leaves change colour


VARIETIES = {
    "strong": Variety((-0.8, 0.4), 0.22, 1.0),
    "mild": Variety((-0.3, 0.35), 0.12, 0.5),
    "pasted": Variety(
        (-0.5, 0.75), 0.28, 0.8, pasted=0.8, posts=0.2, mixed=0.1, behind_leaves=0.25, autumn=0.15
    ),
}


@dataclass(frozen=True, eq=False)
class Sample:
    """An image with rows of x1, y1, x2, y2, class: its objects, and the regions to ignore."""

    image: Image
    objects: Array
    ignored: Array


class DetectorBatches:
    """Makes images, their objects' rows padded with class -1, and where each class is labelled.

    That last array is (batch, classes, height / 8, width / 8). It is false in a crowd's box, in a
    partly labelled image, and for a class that the image's source does not list.
    """

    def __init__(
        self,
        sources: Sequence[LabelSet],
        classes: Sequence[str],
        augment: str = "strong",
        pasted: Sequence[LabelSet] = (),
    ) -> None:
        """Objects are pasted from `pasted`, or else from the sources themselves."""
        self._sources, self._variety = sources, VARIETIES[augment]
        self._numbers = {name.casefold(): number for number, name in enumerate(classes)}
        self._cumulative = [site_weights(each.images).cumsum() for each in sources]
        self._cuttings = CopyPaste(
            pasted or sources if self._variety.pasted else (), classes, INPUT_SIZE
        )
        # To a detector of anything else, a post might be what it is to find.
        self._posts = self._variety.posts * (self._numbers.keys() - {"post"} == {"trunk"})

        identities = [id(each) for each in sources]
        self._first = [identities.index(each) for each in identities]  # a repeat is read once
        keys = [(n, index) for n in set(self._first) for index in range(len(sources[n].images))]
        shapes = [Letterbox.around(sources[n].images[i].shape, KEPT_SIZE).content for n, i in keys]
        kept = int(KEPT_BYTES / 3 / np.prod(shapes, 1).mean())
        self._load = lru_cache(maxsize=kept)(self._read)
        with ThreadPoolExecutor() as pool:  # now, or each of a GPU's feeding processes would
            deque(pool.map(lambda key: self._load(*key), keys[:kept]), maxlen=0)

    def __call__(self, rng: np.random.Generator, size: int, progress: float) -> tuple[Array, ...]:
        shape = CANVASES[rng.integers(len(CANVASES))]
        samples = [self._mosaic(rng, shape, calm=progress >= CALM_FROM) for _ in range(size)]
        objects = np.full((size, max(1, *(len(s.objects) for s in samples)), 5), -1, np.float32)
        labelled = np.ones((size, len(self._numbers), shape[0] // STRIDE, shape[1] // STRIDE), bool)
        for padded, cells, sample in zip(objects, labelled, samples, strict=True):
            padded[: len(sample.objects)] = sample.objects
            for x1, y1, x2, y2, kind in sample.ignored.astype(int).tolist():
                rows, columns = (
                    slice(a // STRIDE, -(-b // STRIDE)) for a, b in ((y1, y2), (x1, x2))
                )
                cells[kind, rows, columns] = False
        return np.stack([each.image for each in samples]), objects, labelled

    def _read(self, source: int, index: int) -> tuple[Sample, float]:
        """An image, and the factor by which inference would scale it."""
        labels = self._sources[source]
        labelled = labels.images[index]
        numbers = {key: self._numbers.get(n.casefold()) for key, n in labels.categories.items()}
        height, width = Letterbox.around(labelled.shape, KEPT_SIZE).content
        kinds = np.array([numbers[each.category] for each in labelled.objects], float)
        rows = np.column_stack([labelled.boxes * width / labelled.shape[1], kinds])
        crowd, learnt = np.array([each.crowd for each in labelled.objects], bool), ~np.isnan(kinds)
        # A source that lists no class at all holds only background.
        listed = numbers.values() or self._numbers.values()
        unknown = [n for n in self._numbers.values() if labelled.partial or n not in listed]
        ignored = np.vstack([rows[learnt & crowd], *((*EVERYWHERE, each) for each in unknown)])
        image = cv2.resize(load_frame(labelled).image, (width, height))
        return Sample(image, rows[learnt & ~crowd], ignored), min(
            INPUT_SIZE / max(height, width), 1
        )

    def _mosaic(self, rng: np.random.Generator, shape: Shape, calm: bool) -> Sample:
        height, width = shape
        cells = [(0, 0, width, height)]
        if not calm and rng.random() < 0.4:
            y, x = (int(rng.integers(side // 4, side * 3 // 4)) for side in shape)
            cells = [(0, 0, x, y), (x, 0, width, y), (0, y, x, height), (x, y, width, height)]
        canvas, objects, ignored = np.empty((*shape, 3), np.uint8), [], []
        for x1, y1, x2, y2 in cells:
            zoom = np.exp(rng.uniform(*(CALM_ZOOM if calm else self._variety.zoom)))
            window = self._augmented(
                rng, self._window(rng, np.array([x2 - x1, y2 - y1]), zoom), zoom
            )
            canvas[y1:y2, x1:x2], shift = window.image, np.array([x1, y1, x1, y1, 0])
            objects.append(window.objects + shift)
            ignored.append(window.ignored + shift)
        return Sample(canvas, np.concatenate(objects), np.concatenate(ignored))

    def _window(self, rng: np.random.Generator, size: Array, zoom: float) -> Sample:
        """A random part of a random image, `size` (width, height) pixels large."""
        source = self._first[rng.integers(len(self._sources))]
        index = self._cumulative[source][:-1].searchsorted(rng.random())
        whole, shrink = self._load(source, int(index))
        scale = zoom * shrink * np.array([np.exp(rng.normal(-0.03, self._variety.squeeze)), 1])
        slack = np.array(whole.image.shape[1::-1]) - size / scale
        corner = slack * rng.random(2)
        if len(whole.objects) and rng.random() < 0.5:  # most of a vineyard photo is leaves
            middle = whole.objects[rng.integers(len(whole.objects)), :4].reshape(2, 2).mean(0)
            corner = middle - size / scale * rng.uniform(0.15, 0.85, 2)
            corner = corner.clip(np.minimum(slack, 0), np.maximum(slack, 0))
        corner += rng.normal(0, 12, 2)
        if rng.random() < 0.5:  # mirrored
            corner[0], scale[0] = corner[0] + size[0] / scale[0], -scale[0]
        image = cv2.warpAffine(
            whole.image,
            sampling_grid(*corner, *(1 / scale)),
            size.tolist(),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderValue=GREY,
        )
        rows = np.concatenate([whole.objects, whole.ignored])
        uncut = np.sort((rows[:, :4].reshape(-1, 2, 2) - corner) * scale, 1).reshape(-1, 4)
        rows[:, :4] = boxes = clip_boxes(uncut, image.shape[:2])
        # What is left of a cut or shrunken object is neither an object nor background.
        kept = (areas(boxes) > LEAST_KEPT * areas(uncut)) & (
            np.arange(len(rows)) < len(whole.objects)
        )
        kept &= (boxes[:, 2:] - boxes[:, :2] > (1.5, 6)).all(1)
        return Sample(image, rows[kept], rows[~kept & (areas(boxes) > 0)])

    def _augmented(self, rng: np.random.Generator, window: Sample, zoom: float) -> Sample:
        image, rows, ignored = window.image, window.objects, window.ignored
        if rng.random() < self._variety.mixed:
            other = self._window(rng, np.array(image.shape[1::-1]), zoom)
            share = rng.uniform(0, 0.4)
            image = cv2.addWeighted(image, 1 - share, other.image, share, 0)
            ignored = np.concatenate([ignored, other.objects, other.ignored])
        for _ in range(rng.poisson(self._posts)):
            box = draw_post(rng, image, rows[:, :4], zoom)
            if box is not None and areas(box).all() and "post" in self._numbers:
                rows = np.vstack([rows, [*box[0], self._numbers["post"]]])
        for _ in range(rng.poisson(self._variety.pasted)):
            rows = self._cuttings.paste(rng, image, rows, zoom)
        window = Sample(image, rows, ignored)
        if rng.random() < self._variety.behind_leaves:
            leaves = self._window(rng, np.array(image.shape[1::-1]), 2 * zoom).image
            window = _behind_leaves(rng, window, leaves)
        image = (
            turn_leaves(rng, window.image) if rng.random() < self._variety.autumn else window.image
        )
        if rng.random() < self._variety.relit:
            image = relight(rng, cast_shadow(rng, image) if rng.random() < 0.2 else image)
        return replace(window, image=image)


def _behind_leaves(rng: np.random.Generator, window: Sample, leaves: Image) -> Sample:
    """The window as the next row looks: out of focus, and seen through the nearest one."""
    alpha = leaf_mask(rng, leaves)
    blurred = cv2.GaussianBlur(window.image, (0, 0), rng.uniform(0.5, 3))
    bounds = pixel_bounds(window.objects[:, :4], alpha.shape).tolist()
    covers = (alpha[y1:y2, x1:x2] for x1, y1, x2, y2 in bounds)
    hidden = np.array([each.sum() > MOST_HIDDEN * each.size for each in covers], bool)
    return Sample(
        cv2.blendLinear(leaves, blurred, alpha, 1 - alpha),
        window.objects[~hidden],
        np.concatenate([window.ignored, window.objects[hidden]]),
    )
