"""From a trained network to its files in a model folder."""

import io
import warnings
from pathlib import Path

import onnx
import torch
from onnxruntime.transformers.float16 import convert_float_to_float16
from onnxruntime.transformers.onnx_model import OnnxModel
from safetensors.torch import save

from vine_seg_ros.core.arrays import Array
from vine_seg_ros.geometry.crops import CROP_SIZE
from vine_seg_ros.networks.blocks import for_inference
from vine_seg_ros.networks.detector import Detector
from vine_seg_ros.networks.segmenter import Segmenter
from vine_seg_ros.networks.stock import Stock
from vine_seg_ros.perception.runtimes.model_folder import file_of
from vine_seg_ros.perception.runtimes.probe import Probe

OPSET = 17  # the newest that TensorRT 8.6 documents
FREE_AXES = {
    "detector": {"images": {1: "height", 2: "width"}, "output": {2: "rows", 3: "columns"}},
    "segmenter": {"images": {0: "batch", 2: "width"}, "output": {0: "batch", 3: "columns"}},
}
WHOLE_CROP_AXES = {"images": {0: "batch"}, "output": {0: "batch"}}


def export(folder: Path, name: str, network: Detector | Segmenter | Stock, probe: Array) -> None:
    """Write the weights, the FP32 and FP16 graphs, and the probe with the network's answer."""
    weights = {key: value.contiguous() for key, value in network.state_dict().items()}
    file_of(folder, name, "weights").write_bytes(save(weights))
    example = torch.from_numpy(probe)
    with torch.no_grad():
        Probe(probe, network(example).numpy()).write(file_of(folder, name, "probe"))

    whole_crops = not isinstance(network, Detector) and network.crop_widths == (CROP_SIZE,)
    stream = io.BytesIO()
    with warnings.catch_warnings():
        # Both steps warn by design: the tracing exporter is deprecated, but unlike its successor it
        # keeps to the opset and to one file; and weights too small for FP16 are rounded.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            network if isinstance(network, Stock) else for_inference(network),
            (example,),
            stream,  # type: ignore[arg-type]
            input_names=["images"],
            output_names=["output"],
            dynamic_axes=WHOLE_CROP_AXES if whole_crops else FREE_AXES[name],
            opset_version=OPSET,
            dynamo=False,
        )
        graph = onnx.load_from_string(stream.getvalue())
        _constants_to_initialisers(graph.graph)
        onnx.save(graph, file_of(folder, name, "fp32"))
        half = convert_float_to_float16(graph, keep_io_types=True, op_block_list=[])
    OnnxModel(half).topological_sort()
    onnx.checker.check_model(half, full_check=True)
    onnx.save(half, file_of(folder, name, "fp16"))


def _constants_to_initialisers(graph: onnx.GraphProto) -> None:
    """Resize's scales then stay plain float32 weights in the FP16 graph, with no cast before."""
    for node in [node for node in graph.node if node.op_type == "Constant"]:
        graph.initializer.add().CopyFrom(node.attribute[0].t)
        graph.initializer[-1].name = node.output[0]
        graph.node.remove(node)
