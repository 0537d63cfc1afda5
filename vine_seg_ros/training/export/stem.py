"""Rewrites of a graph's first layer that speed up ONNX Runtime's INT8, and slow OpenVINO's."""

import copy

import numpy as np
import onnx
from onnx import helper, numpy_helper

from vine_seg_ros.core.arrays import Array


def feed_pixels_directly(graph: onnx.GraphProto) -> None:
    """Spare the 8-bit pixels a trip to float: cast by a DequantizeLinear, it is optimised away."""
    cast, quantiser = (
        next(node for node in graph.node if node.op_type == kind)
        for kind in ("Cast", "QuantizeLinear")
    )
    inputs = [cast.input[0], *quantiser.input[1:]]
    cast.CopyFrom(helper.make_node("DequantizeLinear", inputs, list(cast.output)))


def widen_stem(graph: onnx.GraphProto) -> None:
    """Let the first convolution read four pixels as one of 12 channels, and write two as one.

    The result is the same, and in memory both regroupings are free. The fast INT8 kernels take
    channels in fours, so with three the stem costs a quarter of the whole network.
    """
    stem, activation = graph.node[2:4]
    weights = {each.name: each for each in graph.initializer}
    kernel, bias = (numpy_helper.to_array(weights[name]) for name in stem.input[1:])
    count = len(kernel)
    # Its last axis spans the previous four pixels and these four.
    wide: Array = np.zeros((2, count, 3, 3, 8), np.float32)
    wide[0, ..., 3:6] = wide[1, ..., 5:8] = kernel
    wide = wide.reshape(-1, 3, 3, 2, 4).transpose(0, 4, 1, 2, 3).reshape(-1, 12, 3, 2)
    for name, values in zip(stem.input[1:], (wide, np.tile(bias, 2)), strict=True):
        weights[name].CopyFrom(numpy_helper.from_array(values, name))
    shapes = {"fours": [0, 0, -1, 12], "ones": [0, 0, -1, count]}
    graph.initializer.extend(numpy_helper.from_array(np.array(v), k) for k, v in shapes.items())

    make = helper.make_node
    nodes = [
        make("Reshape", ["images", "fours"], ["grouped"]),
        make("Cast", ["grouped"], ["floats"], to=onnx.TensorProto.FLOAT),
        make("Transpose", ["floats"], ["pixels"], perm=[0, 3, 1, 2]),
        make("Conv", ["pixels", *stem.input[1:]], ["sums"], strides=[2, 1], pads=[1, 1, 1, 0]),
        make(activation.op_type, ["sums", *activation.input[1:]], ["pairs"]),
        make("Transpose", ["pairs"], ["pairs_last"], perm=[0, 2, 3, 1]),
        make("Reshape", ["pairs_last", "ones"], ["singles_last"]),
        make("Transpose", ["singles_last"], list(activation.output), perm=[0, 3, 1, 2]),
        *map(copy.copy, graph.node[4:]),
    ]
    del graph.node[:]
    graph.node.extend(nodes)
