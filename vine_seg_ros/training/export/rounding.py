"""Rounds a graph's weights as INT8 will, and corrects each bias for the mean error that this adds.

A ReLU's output is positive on average, so such errors shift a whole channel (Nagel et al., 2019).
"""

from collections.abc import Sequence

import numpy as np
import onnx
from onnx import numpy_helper

from vine_seg_ros.core.arrays import Array
from vine_seg_ros.training.export.equalise import tensor_statistics

LEVELS = 64  # to each side of zero, in ONNX Runtime's 7-bit weights


def round_weights(
    model: onnx.ModelProto, batches: Sequence[Array], excluded: Sequence[str]
) -> None:
    """Do so in place, for every convolution but those that are named in `excluded`."""
    weights = {each.name: each for each in model.graph.initializer}
    layers = [e for e in model.graph.node if e.op_type == "Conv" and e.name not in excluded]
    inputs = list({layer.input[0] for layer in layers})
    means = tensor_statistics(model, inputs, batches, lambda values: values.mean((0, 2, 3)))
    for layer in layers:
        kernel, bias = (numpy_helper.to_array(weights[name]) for name in layer.input[1:])
        step = np.abs(kernel).max((1, 2, 3), keepdims=True) / LEVELS + 1e-12
        rounded = np.round(kernel / step) * step
        error, mean = (rounded - kernel).sum((2, 3)), means[layer.input[0]].mean(0)
        shift = error[:, 0] * mean if kernel.shape[1] == 1 else error @ mean
        for name, values in zip(layer.input[1:], (rounded, bias - shift), strict=True):
            weights[name].CopyFrom(numpy_helper.from_array(values.astype(np.float32), name))
