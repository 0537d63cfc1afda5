"""The pipeline: detects the trunks in an image, and segments each."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from vine_seg_ros.core.arrays import Boxes, Image, Shape
from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.core.images import check_size
from vine_seg_ros.frames.instances import Instances
from vine_seg_ros.perception.detector import (
    Detector,
    GridDetector,
    non_maximum_suppression,
    voted_boxes,
)
from vine_seg_ros.perception.runtimes.loading import load_network
from vine_seg_ros.perception.runtimes.model_folder import ModelFolder, file_of
from vine_seg_ros.perception.runtimes.probe import Probe
from vine_seg_ros.perception.segmenter import segment_boxes
from vine_seg_ros.perception.settings import DetectionSettings, ModelSettings
from vine_seg_ros.perception.yolo import load_yolo

log = logging.getLogger(__name__)
MOST_BOXES = 1000


class Pipeline:
    """Detects trunks in a BGR image and segments each. One thread at a time may use it."""

    def __init__(self, settings: ModelSettings, detection: DetectionSettings | None = None) -> None:
        """Load both networks and check them; `load` is the short way."""
        folder = ModelFolder.open(settings.model)
        self.manifest = folder.manifest
        self.detector: Detector
        if settings.detector:
            self.detector = load_yolo(
                settings, Probe.read(file_of(folder.path, "detector", "probe")).batch[0]
            )
        else:
            self.detector = GridDetector(
                load_network(folder, "detector", settings), folder.manifest
            )
        self.segmenter = load_network(folder, "segmenter", settings)
        self.detection = detection or DetectionSettings()

        own = (
            Path(settings.detector).expanduser()
            if settings.detector
            else file_of(folder.path, "detector", "fp32")
        )
        graphs = own.read_bytes() + file_of(folder.path, "segmenter", "fp32").read_bytes()
        self.model_hash = hashlib.sha256(graphs).hexdigest()[:12]
        log.info("Model %s runs on %s", self.model_hash, self.runtime)

    @classmethod
    def load(cls, model: str | Path | None = None, runtime: str = "auto") -> "Pipeline":
        """The model in a folder, or the shipped one, on a runtime, or the fastest that works."""
        return cls(ModelSettings(model=str(model or ""), runtime=runtime))

    @property
    def runtime(self) -> str:
        """The runtime and precision really in use, such as `tensorrt fp16`."""
        detector, segmenter = str(self.detector.loaded), str(self.segmenter)
        return (
            detector if detector == segmenter else f"{detector} (detector), {segmenter} (segmenter)"
        )

    @property
    def detection(self) -> DetectionSettings:
        """Which boxes count. Settings that name a class the detector lacks are refused."""
        return self._detection

    @detection.setter
    def detection(self, detection: DetectionSettings) -> None:
        if unknown := set(detection.classes) - set(self.detector.classes):
            raise VineSegError(
                f"the detector has no class {min(unknown)!r}, "
                f"only {', '.join(self.detector.classes[:100])}"
            )
        self._detection = detection
        self._wanted = np.isin(self.detector.classes, self.classes)

    @property
    def classes(self) -> tuple[str, ...]:
        """The classes that are reported: those of the settings, or else the model's default."""
        return self.detection.classes or self.detector.default_classes

    def __call__(self, image: Image) -> Instances:
        """Every trunk with its mask, best score first."""
        return self.segment(image, self.detect(image))

    def detect(self, image: Image) -> Instances:
        """Every trunk's box, without masks."""
        shape, settings, names = _shape_of(image), self.detection, self.detector.classes
        found = self.detector.propose(
            image, self.detector.confidence if settings.confidence < 0 else settings.confidence
        )
        # Our detector drops unwanted classes after suppression, so that an object that scores best
        # as a post is not reported as a trunk. A user's detector drops them before.
        if not self.detector.merges_boxes:
            found = replace(found, scores=found.scores * self._wanted[found.labels])
        kept = non_maximum_suppression(found, settings.overlap, self.detector.merges_boxes)
        kept = kept[self._wanted[found.labels[kept]]][: settings.max_detections]
        return Instances.of_boxes(
            shape,
            voted_boxes(found, kept) if self.detector.merges_boxes else found.boxes[kept],
            found.scores[kept],
            [names[label] for label in found.labels[kept]],
        )

    def segment(
        self, image: Image, boxes: Instances | ArrayLike, only: Sequence[int] | None = None
    ) -> Instances:
        """Masks for what `detect` gave, or for rows of x1, y1, x2, y2; `only` picks indices."""
        shape = _shape_of(image)
        found = (
            boxes if isinstance(boxes, Instances) else Instances.of_boxes(shape, _as_boxes(boxes))
        )
        if found.shape != shape:
            raise VineSegError("the boxes are from an image of another size")
        if len(found) > MOST_BOXES:
            raise VineSegError(
                f"{len(found)} boxes are more than the limit of {MOST_BOXES} in a frame"
            )
        chosen = list(range(len(found))) if only is None else sorted(set(only))
        patches = segment_boxes(
            self.segmenter, image, found.boxes[chosen], self.manifest.crop_widths
        )
        masks = dict(zip(chosen, patches, strict=True))
        return replace(found, patches=tuple(masks.get(index) for index in range(len(found))))


def _shape_of(image: Image) -> Shape:
    if not isinstance(image, np.ndarray) or image.dtype != np.uint8 or image.shape[2:] != (3,):
        given = (
            f"{image.dtype} {image.shape}"
            if isinstance(image, np.ndarray)
            else type(image).__name__
        )
        raise VineSegError(
            f"the image must be a uint8 BGR array of shape (height, width, 3), not {given}"
        )
    check_size(*image.shape[:2])
    return image.shape[0], image.shape[1]


def _as_boxes(rows: ArrayLike) -> Boxes:
    boxes = np.array(rows, np.float32, ndmin=2)
    if not boxes.size:
        return boxes.reshape(0, 4)
    if (
        boxes.shape[1:] != (4,)
        or not np.isfinite(boxes).all()
        or (boxes[:, 2:] < boxes[:, :2]).any()
    ):
        raise VineSegError("boxes must be finite rows of x1, y1, x2, y2 with x1 ≤ x2 and y1 ≤ y2")
    return boxes
