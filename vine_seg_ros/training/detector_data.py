"""The detector's batches: mosaics of rescaled, squeezed and relit images."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from vine_seg_ros.core.arrays import Array, Image, Shape
from vine_seg_ros.core.boxes import areas, clip_boxes
from vine_seg_ros.core.crops import GREY, sampling_grid
from vine_seg_ros.core.letterbox import Letterbox
from vine_seg_ros.labels.model import LabelSet
from vine_seg_ros.labels.pictures import frame_of
from vine_seg_ros.training.augment import relight
from vine_seg_ros.training.cuttings import Cuttings
from vine_seg_ros.training.posts import draw_post

INPUT_SIZE = 640  # the longer side of a frame at inference
# Heights and widths. The network is convolutional, so it can learn on less than a frame; but it
# finds no trunk taller than those that it has seen whole.
CANVASES = ((384, 384), (512, 288))
CALM_FROM = 0.88  # of the schedule; after it, whole images and milder changes
LEAST_KEPT = 0.25  # of a box's area, for it to stay labelled when cut
CALM_ZOOM = (-0.25, 0.2)


@dataclass(frozen=True)
class Variety:
    """How far samples stray from their images. Zoom and squeeze are natural logarithms."""

    zoom: tuple[float, float]
    squeeze: float  # the deviation of width against height; squeezing makes young vines
    relit: float  # the share of samples
    pasted: float = 0.0  # the mean number of objects that are pasted into a window, and of posts


VARIETIES = {
    "strong": Variety((-0.8, 0.4), 0.22, 1.0),
    "mild": Variety((-0.3, 0.35), 0.12, 0.5),
    "pasted": Variety((-0.5, 0.55), 0.22, 0.8, pasted=0.8),
}


class DetectorBatches:
    """Makes images, and rows of x1, y1, x2, y2, class, padded with class -1."""

    def __init__(
        self, sources: Sequence[LabelSet], classes: Sequence[str], augment: str = "strong"
    ) -> None:
        self._sources, self._classes, self._variety = sources, classes, VARIETIES[augment]
        self._load = lru_cache(maxsize=2000)(self._read)
        self._cuttings = Cuttings(sources, classes, INPUT_SIZE) if self._variety.pasted else None
        # To a detector of anything else, a post might be what it is to find.
        self._posts = self._variety.pasted * ([name.casefold() for name in classes] == ["trunk"])

    def __call__(self, rng: np.random.Generator, size: int, progress: float) -> tuple[Array, Array]:
        shape = CANVASES[rng.integers(len(CANVASES))]
        samples = [self._sample(rng, shape, calm=progress >= CALM_FROM) for _ in range(size)]
        targets = np.full((size, max(1, *(len(rows) for _, rows in samples)), 5), -1, np.float32)
        for padded, (_, rows) in zip(targets, samples, strict=True):
            padded[: len(rows)] = rows
        return np.stack([image for image, _ in samples]), targets

    def _read(self, source: int, index: int) -> tuple[Image, Array]:
        """An image at the size at which inference would see it, with its rows."""
        labels = self._sources[source]
        labelled = labels.images[index]
        height, width = Letterbox.around(labelled.shape, INPUT_SIZE).content
        classes = [
            self._classes.index(labels.categories[each.category]) for each in labelled.objects
        ]
        rows = np.column_stack([labelled.boxes * width / labelled.shape[1], classes])
        return cv2.resize(frame_of(labelled).image, (width, height)), rows

    def _sample(self, rng: np.random.Generator, shape: Shape, calm: bool) -> tuple[Image, Array]:
        height, width = shape
        cells = [(0, 0, width, height)]
        if not calm and rng.random() < 0.6:
            y, x = (int(rng.integers(side // 4, side * 3 // 4)) for side in shape)
            cells = [(0, 0, x, y), (x, 0, width, y), (0, y, x, height), (x, y, width, height)]
        canvas, found = np.empty((*shape, 3), np.uint8), []
        for x1, y1, x2, y2 in cells:
            zoom = np.exp(rng.uniform(*(CALM_ZOOM if calm else self._variety.zoom)))
            canvas[y1:y2, x1:x2], rows = self._window(rng, np.array([x2 - x1, y2 - y1]), zoom)
            found.append(rows + np.array([x1, y1, x1, y1, 0]))
        return canvas, np.concatenate(found)

    def _window(self, rng: np.random.Generator, size: Array, zoom: float) -> tuple[Image, Array]:
        """A random part of a random image, `size` (width, height) pixels large."""
        source = int(rng.integers(len(self._sources)))
        image, rows = self._load(source, int(rng.integers(len(self._sources[source].images))))
        scale = zoom * np.array([np.exp(rng.normal(-0.03, self._variety.squeeze)), 1])
        slack = np.array(image.shape[1::-1]) - size / scale
        corner = slack * rng.random(2) + rng.normal(0, 12, 2)
        window = cv2.warpAffine(
            image,
            sampling_grid(*corner, *(1 / scale)),
            size.tolist(),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderValue=GREY,
        )
        whole = (rows[:, :4] - np.tile(corner, 2)) * np.tile(scale, 2)
        boxes = clip_boxes(whole, window.shape[:2])
        kept = (areas(boxes) > LEAST_KEPT * areas(whole)) & (
            boxes[:, 2:] - boxes[:, :2] > (1.5, 6)
        ).all(1)
        if rng.random() < 0.5:
            window = cv2.flip(window, 1)
            boxes[:, [0, 2]] = size[0] - boxes[:, [2, 0]]
        rows = np.column_stack([boxes, rows[:, 4]])[kept]
        for _ in range(rng.poisson(self._posts)):
            draw_post(rng, window, rows[:, :4], zoom)
        if self._cuttings:
            for _ in range(rng.poisson(self._variety.pasted)):
                rows = self._cuttings.paste(rng, window, rows, zoom)
        if rng.random() < self._variety.relit:
            window = relight(rng, window)
        return window, rows
