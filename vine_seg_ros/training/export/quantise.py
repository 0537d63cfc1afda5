"""Calibrated INT8 graphs for CPUs."""

import copy
import logging
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import onnx
from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_static

from vine_seg_ros.core.arrays import Array
from vine_seg_ros.perception.runtimes.model_folder import file_of
from vine_seg_ros.training.export.equalise import equalise
from vine_seg_ros.training.export.rounding import round_weights
from vine_seg_ros.training.export.stem import feed_pixels_directly, widen_stem

OUTPUT_LAYERS = ("/reach/Conv", "/score/Conv", "/head/Conv")
# At exactly 1, OpenVINO drops the quantiser as idle, and then runs the first layer in float.
PIXEL_STEP = 1.001


class _Batches(CalibrationDataReader):
    def __init__(self, batches: Iterable[Array]) -> None:
        self._batches = iter(batches)

    def get_next(self) -> dict[str, Array] | None:
        return next(({"images": batch} for batch in self._batches), None)


def quantise(folder: Path, name: str, batches: Sequence[Array]) -> None:
    """Write a network's two INT8 graphs, which differ only in how their first layer is laid out."""
    graph = onnx.load(file_of(folder, name, "fp32"))
    equalise(graph, batches)
    # The output layers' few channels cost little, and need the precision.
    names = [node.name for node in graph.graph.node]
    excluded = names[min(index for index, each in enumerate(names) if each in OUTPUT_LAYERS) :]
    round_weights(graph, batches, excluded)
    _calibrate(copy.deepcopy(graph), file_of(folder, name, "int8-openvino"), batches, excluded)

    widen_stem(graph.graph)
    path = file_of(folder, name, "int8")
    _calibrate(graph, path, batches, excluded)
    quantised = onnx.load(path)
    feed_pixels_directly(quantised.graph)
    onnx.checker.check_model(quantised, full_check=True)
    onnx.save(quantised, path)


def _calibrate(
    graph: onnx.ModelProto, destination: Path, batches: Sequence[Array], excluded: list[str]
) -> None:
    """Quantise all but the nodes that are named in `excluded`."""
    pixels = next(node for node in graph.graph.node if node.op_type == "Conv").input[0]
    exact = [{"scale": np.array(PIXEL_STEP, np.float32), "zero_point": np.array(0, np.uint8)}]
    onnx.save(graph, destination)  # onnxruntime 1.20, a Jetson's, takes only a file
    logging.disable(logging.WARNING)  # it advises preprocessing that the export has done
    try:
        quantize_static(
            destination,
            destination,
            _Batches(batches),
            per_channel=True,
            reduce_range=True,  # without VNNI, sums of full 8-bit weights overflow 16 bits
            activation_type=QuantType.QUInt8,
            weight_type=QuantType.QInt8,
            nodes_to_exclude=excluded,
            extra_options={
                "CalibMovingAverage": True,  # a rare extreme would coarsen every other value
                "TensorQuantOverrides": {pixels: exact},
            },
        )
    finally:
        logging.disable(logging.NOTSET)
