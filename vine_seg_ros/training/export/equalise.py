"""Evens out the ranges of a graph's channels without changing its output.

This is cross-layer equalisation (Nagel et al., 2019). INT8 gives a whole tensor one step size, so a
channel with a wide range leaves the others few levels. A channel can be scaled up by the
convolution that writes it, and down again by those that read it.
"""

import copy
from collections.abc import Callable, Sequence

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper

from vine_seg_ros.core.arrays import Array

LARGEST_GAIN = 16.0  # a channel that was nearly zero in calibration may be larger on other images


def equalise(model: onnx.ModelProto, batches: Sequence[Array]) -> None:
    """Rescale, in place, every stream of tensors that only convolutions write and read."""
    nodes = [node for node in model.graph.node if not _passes_gain(node)]
    weights = {each.name: each for each in model.graph.initializer}
    streams = []
    for names in _streams(model.graph):
        writers = [node for node in nodes if node.output[0] in names]
        readers = [node for node in nodes if names & set(node.input)]
        if writers and readers and all(node.op_type == "Conv" for node in (*writers, *readers)):
            streams.append((names, writers, readers))
    # What a ReLU cuts off is never quantised.
    cut = {node.input[0] for node in model.graph.node if node.op_type == "Relu"}
    watched = [name for names, _, _ in streams for name in names - cut]
    peaks = tensor_statistics(model, watched, batches, lambda values: np.abs(values).max((0, 2, 3)))

    def scale(name: str, factors: Array, axis: int) -> None:
        values = np.moveaxis(numpy_helper.to_array(weights[name]), axis, -1) * factors
        weights[name].CopyFrom(numpy_helper.from_array(np.moveaxis(values, -1, axis), name))

    for names, writers, readers in streams:
        ranges = np.max([peaks[name] for name in names - cut], axis=(0, 1)) + 1e-6
        depthwise = [weights[node.input[1]].dims[1] == 1 for node in readers]
        gains = np.minimum(ranges.max() / ranges, LARGEST_GAIN)
        if not all(depthwise):  # a filter's weights share a step size too, so meet halfway
            gains = np.sqrt(gains)
        for parameter in (name for node in writers for name in node.input[1:]):
            scale(parameter, gains, 0)
        for node, is_depthwise in zip(readers, depthwise, strict=True):
            scale(node.input[1], 1 / gains, 0 if is_depthwise else 1)


def _passes_gain(node: onnx.NodeProto) -> bool:
    return node.op_type in ("Add", "Relu", "Resize")


def _streams(graph: onnx.GraphProto) -> list[set[str]]:
    """Tensors that must share their gains, such as those along a chain of residual blocks."""
    streams: list[set[str]] = []
    for node in graph.node:
        joined = [each for each in streams if _passes_gain(node) and each & set(node.input)]
        streams = [each for each in streams if each not in joined]
        streams.append({node.output[0]}.union(*joined))
    return streams


def tensor_statistics(
    model: onnx.ModelProto,
    names: list[str],
    batches: Sequence[Array],
    summary: Callable[[Array], Array],
) -> dict[str, Array]:
    """Run the graph, and give each named tensor's `summary`, with a row for each batch."""
    model = copy.deepcopy(model)
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), providers=["CPUExecutionProvider"]
    )
    rows = [list(map(summary, session.run(names, {"images": batch}))) for batch in batches]
    return {name: np.array(each) for name, *each in zip(names, *rows, strict=True)}
