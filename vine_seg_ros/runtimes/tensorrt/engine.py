"""Runs a TensorRT engine, through the calls that versions 8.6 to 11 share."""

import math
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any

import numpy as np
import tensorrt as trt

from vine_seg_ros.core.arrays import Array
from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.runtimes.onnx_metadata import split_engine
from vine_seg_ros.runtimes.protocol import Dims, Graph, bucketed
from vine_seg_ros.runtimes.settings import RuntimeSettings
from vine_seg_ros.runtimes.tensorrt.cache import cached_engine
from vine_seg_ros.runtimes.tensorrt.cuda import Buffer, Stream, gpu_name

# `trt.nptype` of 8.6 uses numpy aliases that are gone.
DTYPES = {
    "FLOAT": "float32",
    "HALF": "float16",
    "UINT8": "uint8",
    "INT32": "int32",
    "INT64": "int64",
}


@cache
def _runtime() -> tuple[Any, Any]:
    """TensorRT's runtime and its logger, which must outlive every engine."""
    logger = trt.Logger(trt.Logger.ERROR)
    return trt.Runtime(logger), logger


class Engine:
    """A `Network` on TensorRT. Buffers are allocated once, for the largest input."""

    on_gpu = True

    def __init__(self, engine: Any, plan: bytes) -> None:
        names = [engine.get_tensor_name(index) for index in range(engine.num_io_tensors)]
        inputs = [name for name in names if engine.get_tensor_mode(name) == trt.TensorIOMode.INPUT]
        if len(inputs) != 1:
            raise VineSegError(f"the engine has {len(inputs)} inputs, not one image")
        self._input, self._output = inputs[0], next(name for name in names if name not in inputs)
        self._dtypes = {name: DTYPES[engine.get_tensor_dtype(name).name] for name in names}
        self.input_shape: Dims = tuple(engine.get_tensor_shape(self._input))
        self.input_dtype = self._dtypes[self._input]

        largest = self.input_shape
        self._engine: Callable[[], Any] = lambda: engine
        if -1 in largest:
            largest = tuple(engine.get_tensor_profile_shape(self._input, 0)[2])
            # Version 8 gives a profile to one context at a time, so each needs its own engine.
            if trt.__version__.startswith("8."):
                self._engine = lambda: _runtime()[0].deserialize_cuda_engine(plan)
        context = self._context(largest)
        shapes = {name: tuple(context.get_tensor_shape(name)) for name in names}
        for name, shape in shapes.items():
            if -1 in shape:
                raise VineSegError(
                    f"the size of the output {name} depends on the data; export it at a fixed size"
                )
        self._buffers = {
            name: Buffer(math.prod(shapes[name]) * np.dtype(dtype).itemsize)
            for name, dtype in self._dtypes.items()
        }
        self._stream = Stream()
        self._prepared = lru_cache(maxsize=4)(self._prepare)  # one for each bucket

    def __call__(self, batch: Array) -> Array:
        shape = bucketed(batch.shape) if self.input_shape[0] == -1 else batch.shape
        source, launch, result = self._prepared(shape)
        source[: len(batch)] = batch
        launch()
        self._stream.wait()
        return result[: len(batch)].copy()

    def _context(self, shape: Dims) -> Any:
        engine = self._engine()  # a context keeps its engine alive
        context = None if engine is None else engine.create_execution_context()
        if context is None:
            raise VineSegError(
                "TensorRT cannot make an execution context; is the GPU's memory full?"
            )
        if not context.set_input_shape(self._input, shape):
            raise VineSegError(f"the engine does not take inputs of shape {shape}")
        return context

    def _prepare(self, shape: Dims) -> tuple[Array, Callable[[], None], Array]:
        """Each shape gets its own context: changing one spoils the graph captured from it."""
        context, stream = self._context(shape), self._stream
        for name, buffer in self._buffers.items():
            if not context.set_tensor_address(name, buffer.device):
                raise VineSegError(f"TensorRT refuses the buffer for {name}")
        incoming, outgoing = self._buffers[self._input], self._buffers[self._output]
        source = incoming.view(shape, self.input_dtype)
        result = outgoing.view(
            tuple(context.get_tensor_shape(self._output)), self._dtypes[self._output]
        )

        def enqueue() -> None:
            stream.upload(incoming, source.nbytes)
            if not context.execute_async_v3(int(stream.handle)):
                raise VineSegError("TensorRT failed to run the engine")
            stream.download(outgoing, result.nbytes)

        enqueue()  # the first run at a shape does work that cannot be captured
        stream.wait()
        return source, stream.record(enqueue), result


def _load(plan: bytes) -> Engine | None:
    engine = _runtime()[0].deserialize_cuda_engine(plan)
    return None if engine is None else Engine(engine, plan)


def open_network(graph: Graph, settings: RuntimeSettings) -> Engine:
    """Open a user's engine as it is, or an ONNX file through the cache."""
    platform = f"TensorRT {trt.__version__} on {gpu_name()}"
    if graph.path.suffix.lower() == ".onnx":
        return cached_engine(graph, platform, settings.engine_cache, _load)
    _, plan = split_engine(graph.path.read_bytes())
    if not plan or (engine := _load(plan)) is None:
        raise VineSegError(
            f"{graph.path} is not an engine for {platform}; give its ONNX file instead"
        )
    return engine
