"""OpenVINO, for x86 robots."""

import importlib
import sys
from contextlib import suppress
from functools import cache, partial
from hashlib import sha256
from typing import Any

import numpy as np

from vine_seg_ros.core.arrays import Array
from vine_seg_ros.core.files import replacing
from vine_seg_ros.core.machine.cpu import default_threads, instruction_sets
from vine_seg_ros.perception.runtimes.model_folder import SUFFIXES
from vine_seg_ros.perception.runtimes.protocol import Dims, Graph
from vine_seg_ros.perception.runtimes.settings import RuntimeSettings, cache_folder

FREE: Dims = ()


@cache
def core() -> Any:
    """OpenVINO without its converter, whose import starts telemetry and stores a client id."""
    converter = "openvino.tools.ovc"
    modules: dict[str, Any] = sys.modules
    blocked = modules.setdefault(converter, None) is None
    try:
        return importlib.import_module("openvino").Core()
    finally:
        if blocked:
            del modules[converter]


def _compiled(graph: Graph, settings: RuntimeSettings, shape: Dims) -> Any:
    """Compile a graph for one input shape, or for `FREE`: any that the graph takes.

    Compiling takes ten times as long as importing the result, so that is kept if it can be.
    """
    threads = settings.threads or default_threads()
    options = {
        "INFERENCE_NUM_THREADS": threads,
        "NUM_STREAMS": min(threads, graph.largest[0]),
        "INFERENCE_PRECISION_HINT": "f32",  # else it picks bfloat16 where the CPU has it
        "ENABLE_CPU_PINNING": False,  # the robot's other work needs to move it aside
    }

    def compile_anew() -> Any:
        model = core().read_model(graph.path)
        if shape:
            model.reshape(list(shape))
        return core().compile_model(model, "CPU", options)

    if graph.precision not in SUFFIXES:  # a user's own, whose weights may be in another file
        return compile_anew()
    platform = core().get_versions("CPU")["CPU"].build_number, sorted(instruction_sets()), options
    key = sha256(graph.path.read_bytes() + repr((platform, shape)).encode()).hexdigest()[:16]
    path = (
        cache_folder(settings.engine_cache) / f"{graph.path.name.partition('.')[0]}-{key}.openvino"
    )
    with suppress(OSError, RuntimeError):
        stored = path.read_bytes()
        if stored[:32] == sha256(stored[32:]).digest():  # a damaged one could crash the process
            return core().import_model(stored[32:], "CPU", options)
    model = compile_anew()
    with suppress(OSError, RuntimeError), replacing(path) as scratch:
        exported = model.export_model().getvalue()
        scratch.write_bytes(sha256(exported).digest() + exported)
    return model


class Requests:
    """A `Network` on OpenVINO's CPU device.

    A model of free shape is slower, and each change of shape costs it a millisecond. So each
    expected size gets a model for one image, and a batch's images go to the threads one by one.
    """

    on_gpu = False

    def __init__(self, graph: Graph, settings: RuntimeSettings) -> None:
        self._requests = cache(partial(_requests, graph, settings))
        self._sizes = {shape[1:] for shape in graph.expected}
        self.input_shape, self.input_dtype = graph.input_shape, "uint8"
        if not self._sizes:  # a user's own
            first = self._requests(FREE)[0].model_inputs[0]
            self.input_shape = tuple(
                side.get_length() if side.is_static else -1 for side in first.partial_shape
            )
            self.input_dtype = first.element_type.to_dtype().name
        if graph.largest[0] > 1:  # any size of crop may come at any time; a camera keeps its size
            for size in self._sizes:
                self._requests((1, *size))

    def __call__(self, batch: Array) -> Array:
        batch, size = np.ascontiguousarray(batch), batch.shape[1:]
        requests = self._requests((1, *size) if size in self._sizes else FREE)[: len(batch)]
        if len(batch) == 1:
            output: Array = requests[0].infer(batch, share_inputs=True)[0]
            return output
        for request, image in zip(requests, batch, strict=True):
            request.start_async(image[None], share_inputs=True)
        for request in requests:
            request.wait()
        return np.concatenate([request.get_output_tensor().data for request in requests])


def _requests(graph: Graph, settings: RuntimeSettings, shape: Dims) -> list[Any]:
    """An inference request for each image of the largest batch."""
    model = _compiled(graph, settings, shape)
    return [model.create_infer_request() for _ in range(graph.largest[0])]


open_network = Requests
