"""Calibrated INT8 graphs for CPUs."""

import logging
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import onnx
from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_static

from vine_seg_ros.core.arrays import Array
from vine_seg_ros.training.equalise import equalise

OUTPUT_LAYERS = ("/reach/Conv", "/score/Conv", "/head/Conv")


class _Batches(CalibrationDataReader):
    def __init__(self, batches: Iterable[Array]) -> None:
        self._batches = iter(batches)

    def get_next(self) -> dict[str, Array] | None:
        return next(({"images": batch} for batch in self._batches), None)


def quantise(source: Path, destination: Path, batches: Sequence[Array]) -> None:
    """Quantise all but the output layers, whose few channels cost little and need the precision."""
    graph = onnx.load(source)
    equalise(graph, batches)
    nodes = list(graph.graph.node)
    tail = min(index for index, node in enumerate(nodes) if node.name in OUTPUT_LAYERS)
    pixels = next(node for node in nodes if node.op_type == "Conv").input[0]
    exact = [{"scale": np.array(1, np.float32), "zero_point": np.array(0, np.uint8)}]
    logging.disable(logging.WARNING)  # it advises preprocessing that the export has done
    try:
        quantize_static(
            graph,
            destination,
            _Batches(batches),
            per_channel=True,
            activation_type=QuantType.QUInt8,
            weight_type=QuantType.QInt8,
            nodes_to_exclude=[node.name for node in nodes[tail:]],
            extra_options={
                "TensorQuantOverrides": {pixels: exact},
            },
        )
    finally:
        logging.disable(logging.NOTSET)
    quantised = onnx.load(destination)
    _feed_pixels_directly(quantised.graph)
    onnx.checker.check_model(quantised, full_check=True)
    onnx.save(quantised, destination)


def _feed_pixels_directly(graph: onnx.GraphProto) -> None:
    """Pixels are 8-bit already: drop their trip to float and back, two passes over the image."""
    for kind in ("Cast", "QuantizeLinear"):
        dropped = next(node for node in graph.node if node.op_type == kind)
        for node in graph.node:
            node.input[:] = [
                dropped.input[0] if name == dropped.output[0] else name for name in node.input
            ]
        graph.node.remove(dropped)
    del graph.value_info[:]
