"""Our detector's decoding, and what follows any detector: suppression and box voting."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Protocol

import cv2
import numpy as np

from vine_seg_ros.core.arrays import Array, Boxes, Image, Shape
from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.core.images import MAX_SIDE
from vine_seg_ros.geometry.boxes import box_iou, rectangles_of
from vine_seg_ros.geometry.letterbox import Letterbox
from vine_seg_ros.perception.runtimes.model_folder import Manifest
from vine_seg_ros.perception.runtimes.selection import LoadedNetwork

VOTING_IOU = 0.7  # with a kept box, from which another is averaged into it
MOST_CANDIDATES = 3000  # bounds the time that suppression can take
OUTWARDS = np.array([-1, -1, 1, 1], np.float32)  # from a centre to left, top, right and bottom


@dataclass(frozen=True, eq=False)
class Candidates:
    """Boxes before suppression, with their scores and class numbers."""

    boxes: Boxes
    scores: Array
    labels: Array


class Detector(Protocol):
    """Our detector, or a user's."""

    loaded: LoadedNetwork
    classes: tuple[str, ...]
    default_classes: tuple[str, ...]  # those that are reported unless the user names others
    confidence: float  # the default threshold
    # Whether suppression spans classes, and kept boxes are refined by voting. A user's detector
    # does neither, so that its boxes are the ones that its own tools give.
    merges_boxes: bool

    def propose(self, image: Image, confidence: float) -> Candidates:
        """The boxes with at least this score, in the image's pixels."""
        ...


def checked_finite(loaded: LoadedNetwork, output: Array) -> Array:
    """Return a network's output, or raise: NaN scores would pass for a frame without trunks."""
    if not np.isfinite(output).all():
        raise VineSegError(
            f"{loaded.graph.path.name} on {loaded} gave an output that is not finite"
        )
    return output


class GridDetector:
    """A model folder's detector. Each cell gives its distances to its box's edges, then scores."""

    merges_boxes = True

    def __init__(self, loaded: LoadedNetwork, manifest: Manifest) -> None:
        self.loaded, self.classes, self.confidence = loaded, manifest.classes, manifest.confidence
        self.default_classes, self._size = manifest.default_classes, manifest.input_size

    def propose(self, image: Image, confidence: float) -> Candidates:
        letterbox = Letterbox.around(image.shape[:2], self._size)
        grid = checked_finite(self.loaded, self.loaded.network(letterbox.apply(image)[None]))[0]
        values = grid.reshape(len(grid), -1)
        cells = np.flatnonzero(values[4:].max(0) >= confidence)
        found = values[:, cells].T
        boxes = _centres(grid.shape[1:], letterbox.canvas)[cells] + found[:, :4] * OUTWARDS
        return Candidates(letterbox.to_frame(boxes), found[:, 4:].max(1), found[:, 4:].argmax(1))


@lru_cache(maxsize=16)
def _centres(grid: Shape, canvas: Shape) -> Boxes:
    """Each cell's centre in the canvas's pixels, as a box of no size."""
    rows, columns = (np.indices(grid, np.float32).reshape(2, -1) + 0.5) * (canvas[0] / grid[0])
    return np.column_stack([columns, rows, columns, rows])


def non_maximum_suppression(candidates: Candidates, overlap: float, across_classes: bool) -> Array:
    """Indices of the boxes that survive non-maximum suppression, best first."""
    rectangles = rectangles_of(candidates.boxes)
    if not across_classes:
        rectangles[:, 0] += candidates.labels * 2.0 * MAX_SIDE
    scores = candidates.scores * (rectangles[:, 2:].min(1) >= 1)  # a score of 0 is dropped
    kept = cv2.dnn.NMSBoxes(rectangles.tolist(), scores.tolist(), 0, overlap, top_k=MOST_CANDIDATES)
    return np.asarray(kept, np.int64).ravel()


def voted_boxes(candidates: Candidates, kept: Array) -> Boxes:
    """Box voting: average each kept box with its class's near-duplicates, which steadies it."""
    agree = box_iou(candidates.boxes[kept], candidates.boxes) > VOTING_IOU
    agree &= candidates.labels[kept, None] == candidates.labels
    weights = agree * np.square(candidates.scores + 1e-6)
    boxes: Boxes = weights @ candidates.boxes / weights.sum(1, keepdims=True)
    return boxes
