"""PyTorch with CUDA graphs, for workstations that have torch but no TensorRT."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor

from vine_seg_ros.core.arrays import Array
from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.networks.blocks import for_inference
from vine_seg_ros.networks.weights import network_of
from vine_seg_ros.runtimes.protocol import Dims, Graph, bucketed
from vine_seg_ros.runtimes.settings import RuntimeSettings


class Module:
    """A `Network` made from a model folder's weights. Without a GPU it runs eagerly on the CPU."""

    input_dtype = "uint8"

    def __init__(self, graph: Graph, settings: RuntimeSettings) -> None:
        self.on_gpu = torch.cuda.is_available()
        if graph.precision == "fp16" and not self.on_gpu:
            raise VineSegError("torch finds no GPU for half precision")
        if settings.threads:
            torch.set_num_threads(settings.threads)
        network = network_of(load_file(graph.path))
        dtype = torch.float16 if graph.precision == "fp16" else torch.float32
        self._network = for_inference(network).to(
            "cuda" if self.on_gpu else "cpu", dtype, memory_format=torch.channels_last
        )  # type: ignore[call-overload]
        self.input_shape = tuple(
            a if a == b else -1 for a, b in zip(graph.smallest, graph.largest, strict=True)
        )
        self._captured = lru_cache(maxsize=8)(self._capture)

    @torch.inference_mode()
    def __call__(self, batch: Array) -> Array:
        if self.on_gpu:
            return self._captured(bucketed(batch.shape))(batch)
        return np.asarray(self._network(torch.from_numpy(batch.copy())))

    def _capture(self, shape: Dims) -> Callable[[Array], Array]:
        """Record upload, network and download for one shape, so that a run is one launch."""
        source = torch.zeros(shape, dtype=torch.uint8, pin_memory=True)
        stream = torch.cuda.Stream()  # type: ignore[no-untyped-call]
        stream.wait_stream(torch.cuda.current_stream())

        def forward() -> Tensor:
            output: Tensor = self._network(source.to("cuda", non_blocking=True))
            return output.float().contiguous()

        with torch.cuda.stream(stream):  # cuDNN chooses its kernels in the first run
            result = torch.empty(forward().shape, pin_memory=True)
        stream.synchronize()
        recorded = torch.cuda.CUDAGraph()
        with torch.cuda.graph(recorded, stream=stream, capture_error_mode="thread_local"):
            result.copy_(forward(), non_blocking=True)

        def run(batch: Array) -> Array:
            source.numpy()[: len(batch)] = batch
            with torch.cuda.stream(stream):
                recorded.replay()
            stream.synchronize()
            return result.numpy()[: len(batch)].copy()

        return run


open_network = Module
