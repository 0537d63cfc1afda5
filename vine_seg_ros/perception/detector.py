"""Detectors propose boxes; `keep_best` thins them out."""

from dataclasses import dataclass
from typing import Protocol

import cv2
import numpy as np

from vine_seg_ros.core.arrays import Array, Boxes, Image
from vine_seg_ros.core.boxes import box_iou
from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.core.images import MAX_SIDE
from vine_seg_ros.core.letterbox import Letterbox
from vine_seg_ros.runtimes.choice import Choice
from vine_seg_ros.runtimes.model_folder import Manifest

AGREEMENT = 0.7  # the IoU from which a box has a vote
MOST_CANDIDATES = 3000  # bounds the time that suppression can take


@dataclass(frozen=True, eq=False)
class Candidates:
    """Boxes before suppression, with their scores and class numbers."""

    boxes: Boxes
    scores: Array
    labels: Array


class Detector(Protocol):
    """Our detector, or a user's."""

    choice: Choice
    classes: tuple[str, ...]
    default_classes: tuple[str, ...]  # those that are reported unless the user names others
    confidence: float  # the default threshold
    votes: bool  # whether a kept box is averaged with those that agree with it
    exclusive: bool  # whether a box also suppresses those of other classes

    def propose(self, image: Image, confidence: float) -> Candidates:
        """The boxes with at least this score, in the image's pixels."""
        ...


def infer(choice: Choice, batch: Array) -> Array:
    """Run a network. A broken one must raise: NaN scores would pass for a frame without trunks."""
    output = choice.network(batch)
    if not np.isfinite(output).all():
        raise VineSegError(
            f"{choice.graph.path.name} on {choice} gave an output that is not finite"
        )
    return output


class GridDetector:
    """A model folder's detector. Each cell gives its reach to its box's edges, then scores."""

    votes = exclusive = True

    def __init__(self, choice: Choice, manifest: Manifest) -> None:
        self.choice, self.classes, self.confidence = choice, manifest.classes, manifest.confidence
        self.default_classes, self._size = manifest.default_classes, manifest.input_size

    def propose(self, image: Image, confidence: float) -> Candidates:
        letterbox = Letterbox.around(image.shape[:2], self._size)
        grid = infer(self.choice, letterbox.apply(image)[None])[0]
        rows, columns = np.nonzero(grid[4:].max(0) >= confidence)
        stride = letterbox.canvas[0] / grid.shape[1]
        centres = (np.array([columns, rows], np.float32) + 0.5) * stride
        reach, scores = grid[:4, rows, columns], grid[4:, rows, columns]
        boxes = np.concatenate([centres - reach[:2], centres + reach[2:]]).T
        return Candidates(letterbox.to_frame(boxes), scores.max(0), scores.argmax(0))


def keep_best(candidates: Candidates, overlap: float, across_classes: bool) -> Array:
    """Indices of the boxes that survive non-maximum suppression, best first."""
    sizes = candidates.boxes[:, 2:] - candidates.boxes[:, :2]
    usable = np.flatnonzero((sizes >= 1).all(1))
    gap = 0.0 if across_classes else 2.0 * MAX_SIDE
    apart = candidates.boxes[:, :2] + candidates.labels[:, None] * gap
    rectangles = np.hstack([apart, sizes])[usable].tolist()
    kept = cv2.dnn.NMSBoxes(
        rectangles, candidates.scores[usable].tolist(), 0, overlap, top_k=MOST_CANDIDATES
    )
    return usable[np.asarray(kept, np.int64).ravel()]


def voted(candidates: Candidates, kept: Array) -> Boxes:
    """The kept boxes, each averaged with its class's near-duplicates: closer, and steadier."""
    agree = box_iou(candidates.boxes[kept], candidates.boxes) > AGREEMENT
    agree &= candidates.labels[kept, None] == candidates.labels
    weights = agree * np.maximum(candidates.scores, 1e-6) ** 2
    boxes: Boxes = np.einsum("kn,nc->kc", weights / weights.sum(1, keepdims=True), candidates.boxes)
    return boxes
