"""Runs a TensorRT engine of version 8.6 to 11."""

import math
from contextlib import suppress
from functools import cache, partial
from typing import Any

import numpy as np
import tensorrt as trt

from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.perception.runtimes.cuda_graphs import Captured, CapturedNetwork
from vine_seg_ros.perception.runtimes.onnx_metadata import split_engine
from vine_seg_ros.perception.runtimes.protocol import Dims, Graph, Network
from vine_seg_ros.perception.runtimes.settings import RuntimeSettings
from vine_seg_ros.perception.runtimes.tensorrt.cache import cached_engine
from vine_seg_ros.perception.runtimes.tensorrt.cuda import Buffer, DeviceMemory, Stream, gpu_name

# `trt.nptype` of 8.6 uses numpy aliases that are gone.
DTYPES = {
    "FLOAT": "float32",
    "HALF": "float16",
    "UINT8": "uint8",
    "INT32": "int32",
    "INT64": "int64",
}
IS_VERSION_8 = trt.__version__.startswith("8.")


@cache
def _runtime() -> tuple[Any, Any]:
    """TensorRT's runtime and its logger, which must outlive every engine."""
    logger = trt.Logger(trt.Logger.ERROR)
    return trt.Runtime(logger), logger


class Engine:
    """A loaded engine, and the memory that all its execution contexts share.

    They can share it because they run one at a time. It is allocated once, for the largest input.
    """

    def __init__(self, engine: Any, plan: bytes) -> None:
        names = [engine.get_tensor_name(index) for index in range(engine.num_io_tensors)]
        inputs = [name for name in names if engine.get_tensor_mode(name) == trt.TensorIOMode.INPUT]
        if len(inputs) != 1:
            raise VineSegError(f"the engine has {len(inputs)} inputs, not one image")
        self._input, self._output = inputs[0], next(name for name in names if name not in inputs)
        self._dtypes = {name: DTYPES[engine.get_tensor_dtype(name).name] for name in names}
        self.input_shape: Dims = tuple(engine.get_tensor_shape(self._input))
        self.input_dtype = self._dtypes[self._input]

        self._engine, self._stream = engine, Stream()
        largest, self._plan = self.input_shape, b""
        if -1 in largest:
            largest = tuple(engine.get_tensor_profile_shape(self._input, 0)[2])
            self._plan = plan if IS_VERSION_8 else b""  # see `_context`
        has_v2 = hasattr(engine, "device_memory_size_v2")  # from 10.1; 11 has no other
        self._activations = DeviceMemory(
            engine.device_memory_size_v2 if has_v2 else engine.device_memory_size
        )
        context = self._context(largest)
        shapes = {name: tuple(context.get_tensor_shape(name)) for name in names}
        self._stream.wait()
        for name, shape in shapes.items():
            if -1 in shape:
                raise VineSegError(
                    f"the size of the output {name} depends on the data; export it at a fixed size"
                )
        self._buffers = {
            name: Buffer(math.prod(shapes[name]) * np.dtype(dtype).itemsize)
            for name, dtype in self._dtypes.items()
        }

    def capture(self, shape: Dims) -> Captured:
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
        launch = stream.record(enqueue)

        def run() -> None:
            launch()
            stream.wait()

        return Captured(source, run, result)

    def _context(self, shape: Dims) -> Any:
        context = self._new_context(self._engine)
        if self._plan:
            # Version 8 gives a profile to one context at a time, unless the engine was built with
            # PROFILE_SHARING_0806, as ours are. Without that, each context needs its own engine.
            shared = False
            with suppress(RuntimeError):
                shared = context.set_optimization_profile_async(0, int(self._stream.handle))
            if not shared:
                context = self._new_context(_runtime()[0].deserialize_cuda_engine(self._plan))
        if not context.set_input_shape(self._input, shape):
            raise VineSegError(f"the engine does not take inputs of shape {shape}")
        return context

    def _new_context(self, engine: Any) -> Any:
        """A context on the shared memory. It keeps its engine alive."""
        if engine is None:
            context = None
        elif IS_VERSION_8:
            context = engine.create_execution_context_without_device_memory()
        else:
            strategy = trt.ExecutionContextAllocationStrategy.USER_MANAGED
            context = engine.create_execution_context(strategy)
        if context is None:
            raise VineSegError(
                "TensorRT cannot make an execution context; is the GPU's memory full?"
            )
        context.device_memory = self._activations.device
        return context


def _load(graph: Graph, plan: bytes) -> Network | None:
    if (loaded := _runtime()[0].deserialize_cuda_engine(plan)) is None:
        return None
    engine = Engine(loaded, plan)
    expected = graph.expected if -1 in engine.input_shape else [engine.input_shape]
    return CapturedNetwork(engine.input_shape, engine.input_dtype, expected, engine.capture)


def open_network(graph: Graph, settings: RuntimeSettings) -> Network:
    """Open a user's engine as it is, or an ONNX file through the cache."""
    platform = f"TensorRT {trt.__version__} on {gpu_name()}"
    if graph.path.suffix.lower() == ".onnx":
        return cached_engine(graph, platform, settings.engine_cache, partial(_load, graph))
    _, plan = split_engine(graph.path.read_bytes())
    if not plan or (network := _load(graph, plan)) is None:
        raise VineSegError(
            f"{graph.path} is not an engine for {platform}; give its ONNX file instead"
        )
    return network
