"""A user's own detector, as Ultralytics and YOLOv5 export it: RGB from 0 to 1, channels first."""

import ast
import importlib.util
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from vine_seg_ros.core.arrays import Array, Image
from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.geometry.boxes import box_iou
from vine_seg_ros.geometry.letterbox import Letterbox
from vine_seg_ros.perception import layouts
from vine_seg_ros.perception.detector import Candidates, checked_finite
from vine_seg_ros.perception.runtimes.onnx_metadata import read_metadata
from vine_seg_ros.perception.runtimes.protocol import Graph
from vine_seg_ros.perception.runtimes.selection import (
    LoadedNetwork,
    ProbeError,
    choose,
    open_network,
)
from vine_seg_ros.perception.settings import ModelSettings

FREE_SIZE = 640  # for a graph that leaves its size open
SHAPES = ((1, 3, 64, 64), (1, 3, 384, FREE_SIZE), (1, 3, FREE_SIZE, FREE_SIZE))
MOST_CLASSES = 1000  # of an end-to-end graph that does not name them


class YoloDetector:
    """A user's `Detector`. Its layout and classes come from its output's shape and its metadata."""

    confidence = 0.25  # Ultralytics' default
    merges_boxes = False

    def __init__(self, loaded: LoadedNetwork, layout: str) -> None:
        self.loaded = loaded
        shape, metadata = loaded.network.input_shape, read_metadata(loaded.graph.path)
        if (
            len(shape) != 4
            or shape[0] not in (1, -1)
            or shape[1] != 3
            or "float" not in loaded.network.input_dtype
        ):
            raise VineSegError(
                f"its input is {loaded.network.input_dtype} {shape}, "
                "not one float image (1, 3, height, width)"
            )
        if metadata.get("task", "detect") != "detect":
            raise VineSegError(f"it is a {metadata['task']} model; export a detection model")

        canvas = (shape[2], shape[3]) if min(shape[2:]) > 0 else (FREE_SIZE, FREE_SIZE)
        output = loaded.network(np.zeros((1, 3, *canvas), loaded.network.input_dtype)).shape
        self._layout = layouts.layout_of(output, canvas, layout)
        count = layouts.class_count(output, self._layout)
        names = _names(metadata.get("names", "[]"))
        if names and count not in (None, len(names)):
            raise VineSegError(
                f"it names {len(names)} classes, but as {self._layout} its output has {count}"
            )
        self.classes = self.default_classes = names or (
            ("trunk",) if count == 1 else tuple(map(str, range(count or MOST_CLASSES)))
        )

    def propose(self, image: Image, confidence: float) -> Candidates:
        height, width = self.loaded.network.input_shape[2:]
        if min(height, width) > 0:
            letterbox = Letterbox.into(image.shape[:2], (height, width))
        else:
            letterbox = Letterbox.around(image.shape[:2], FREE_SIZE, stride=64)
        batch = planar_rgb([letterbox.apply(image)])
        network = self.loaded.network
        output = checked_finite(self.loaded, network(batch.astype(network.input_dtype, copy=False)))
        found = layouts.decode(output[0], self._layout, confidence)
        if not np.all((found.labels >= 0) & (found.labels < len(self.classes))):
            raise VineSegError(
                f"{self.loaded.graph.path} gave an unknown class; is its layout {self._layout}?"
            )
        return replace(found, boxes=letterbox.to_frame(found.boxes))


def planar_rgb(images: Sequence[Image]) -> Array:
    """RGB from 0 to 1, channels first. cv2.dnn.blobFromImages takes several times as long."""
    batch = np.empty((len(images), 3, *images[0].shape[:2]), np.float32)
    for planes, image in zip(batch, images, strict=True):
        for plane, channel in zip(planes[::-1], cv2.split(image), strict=True):
            np.multiply(channel, np.float32(1 / 255), out=plane)
    return batch


def _names(recorded: str) -> tuple[str, ...]:
    names = ast.literal_eval(recorded)
    return tuple(map(str, names.values() if isinstance(names, dict) else names))


def load_yolo(settings: ModelSettings, probe: Image) -> YoloDetector:
    """Load `settings.detector`. An FP16 engine built from it must agree with float32 on `probe`."""
    path = Path(settings.detector).expanduser()
    if not path.is_file() or path.suffix.lower() not in (".onnx", ".engine"):
        raise VineSegError(
            f"{path} is not an .onnx or .engine file; for a .pt, run: yolo export format=onnx"
        )
    is_engine = path.suffix.lower() == ".engine"
    exported = Graph(path, "as exported", *SHAPES)

    def graphs(runtime: str) -> dict[str, Graph]:
        if runtime == "torch" or (is_engine and runtime != "tensorrt"):
            return {}
        if runtime == "tensorrt" and not is_engine and settings.precision != "fp32":
            return {"fp16": replace(exported, precision="fp16"), "fp32": exported}
        return {"fp32": exported}

    def check(loaded: LoadedNetwork) -> None:
        found = YoloDetector(loaded, settings.layout).propose(probe, 0)
        has_onnxruntime = importlib.util.find_spec("onnxruntime") is not None
        if (
            loaded.runtime == "tensorrt"
            and not is_engine
            and (has_onnxruntime or loaded.graph != exported)
        ):
            runtime = "onnxruntime" if has_onnxruntime else "tensorrt"
            reference = LoadedNetwork(open_network(runtime, exported, settings), runtime, exported)
            _compare(found, YoloDetector(reference, settings.layout).propose(probe, 0))

    return YoloDetector(
        choose(f"detector {path}", graphs, check, replace(settings, precision="auto")),
        settings.layout,
    )


def _compare(found: Candidates, expected: Candidates) -> None:
    """Rounding reorders an end-to-end output, so look for each of the best boxes anywhere in it."""
    best = np.argsort(-expected.scores)[:10]
    near = np.abs(expected.boxes[best, None] - found.boxes).max(2, initial=0) < 2
    same_box = near | (box_iou(expected.boxes[best], found.boxes) > 0.9)
    same_score = np.abs(expected.scores[best, None] - found.scores) < 0.03
    if not (same_box & same_score).any(1).all():
        raise ProbeError("its boxes differ from those of the ONNX file in float32")
