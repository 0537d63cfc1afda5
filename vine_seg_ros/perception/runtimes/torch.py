"""PyTorch with CUDA graphs, for workstations that have torch but no TensorRT."""

from functools import partial

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from vine_seg_ros.core.arrays import Array
from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.networks.blocks import for_inference
from vine_seg_ros.networks.weights import network_of
from vine_seg_ros.perception.runtimes.cuda_graphs import Captured, CapturedNetwork
from vine_seg_ros.perception.runtimes.protocol import Dims, Graph, Network
from vine_seg_ros.perception.runtimes.settings import RuntimeSettings


class Eager:
    """A `Network` on the CPU."""

    input_dtype = "uint8"
    on_gpu = False

    def __init__(self, module: nn.Module, input_shape: Dims) -> None:
        self._module, self.input_shape = module, input_shape

    @torch.inference_mode()
    def __call__(self, batch: Array) -> Array:
        return np.asarray(self._module(torch.from_numpy(batch.copy())))


@torch.inference_mode()
def _capture(module: nn.Module, stream: torch.cuda.Stream, shape: Dims) -> Captured:
    """Record upload, network and download for one shape, so that a run is one launch."""
    source = torch.zeros(shape, dtype=torch.uint8, pin_memory=True)

    def forward() -> Tensor:
        output: Tensor = module(source.to("cuda", non_blocking=True))
        return output.float().contiguous()

    with torch.cuda.stream(stream):  # cuDNN chooses its kernels in the first run
        result = torch.empty(forward().shape, pin_memory=True)
    stream.synchronize()
    recorded = torch.cuda.CUDAGraph()
    with torch.cuda.graph(recorded, stream=stream, capture_error_mode="thread_local"):
        result.copy_(forward(), non_blocking=True)

    def run() -> None:
        with torch.cuda.stream(stream):
            recorded.replay()
        stream.synchronize()

    return Captured(source.numpy(), run, result.numpy())


def open_network(graph: Graph, settings: RuntimeSettings) -> Network:
    """A model folder's weights, on the GPU if torch finds one."""
    on_gpu = torch.cuda.is_available()
    if graph.precision == "fp16" and not on_gpu:
        raise VineSegError("torch finds no GPU for half precision")
    if settings.threads:
        torch.set_num_threads(settings.threads)
    dtype = torch.float16 if graph.precision == "fp16" else torch.float32
    module = for_inference(network_of(load_file(graph.path))).to(
        "cuda" if on_gpu else "cpu", dtype, memory_format=torch.channels_last
    )  # type: ignore[call-overload]
    if not on_gpu:
        return Eager(module, graph.input_shape)
    stream = torch.cuda.Stream()  # type: ignore[no-untyped-call]
    stream.wait_stream(torch.cuda.current_stream())
    return CapturedNetwork(
        graph.input_shape, "uint8", graph.expected, partial(_capture, module, stream)
    )
