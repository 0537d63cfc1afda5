"""OpenVINO, for x86 robots."""

import importlib
import sys
from contextlib import suppress
from functools import cache
from hashlib import sha256
from typing import Any

import numpy as np

from vine_seg_ros.core.arrays import Array
from vine_seg_ros.core.cpu import default_threads, instruction_sets
from vine_seg_ros.core.files import replacing
from vine_seg_ros.runtimes.model_folder import SUFFIXES
from vine_seg_ros.runtimes.protocol import Graph
from vine_seg_ros.runtimes.settings import RuntimeSettings, cache_folder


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


def _compiled(graph: Graph, settings: RuntimeSettings) -> Any:
    """Compiling takes ten times as long as importing the result, so that is kept if it can be."""
    options = {
        "INFERENCE_NUM_THREADS": settings.threads or default_threads(),
        "INFERENCE_PRECISION_HINT": "f32",  # else it picks bfloat16 where the CPU has it
        "ENABLE_CPU_PINNING": False,  # the robot's other work needs to move it aside
    }
    if graph.precision not in SUFFIXES:  # a user's own, whose weights may be in another file
        return core().compile_model(core().read_model(graph.path), "CPU", options)
    platform = core().get_versions("CPU")["CPU"].build_number, sorted(instruction_sets()), options
    key = sha256(graph.path.read_bytes() + repr(platform).encode()).hexdigest()[:16]
    name = f"{graph.path.name.partition('.')[0]}-{key}.openvino"
    with suppress(OSError, RuntimeError):
        stored = (cache_folder(settings.engine_cache) / name).read_bytes()
        if stored[:32] == sha256(stored[32:]).digest():  # a damaged one could crash the process
            return core().import_model(stored[32:], "CPU", options)
    model = core().compile_model(core().read_model(graph.path), "CPU", options)
    with (
        suppress(OSError, RuntimeError),
        replacing(cache_folder(settings.engine_cache) / name) as scratch,
    ):
        exported = model.export_model().getvalue()
        scratch.write_bytes(sha256(exported).digest() + exported)
    return model


class Request:
    """A `Network` on OpenVINO's CPU device."""

    on_gpu = False

    def __init__(self, graph: Graph, settings: RuntimeSettings) -> None:
        model = _compiled(graph, settings)
        first = model.input(0)
        self.input_shape = tuple(
            side.get_length() if side.is_static else -1 for side in first.partial_shape
        )
        self.input_dtype: str = first.element_type.to_dtype().name
        self._request = model.create_infer_request()

    def __call__(self, batch: Array) -> Array:
        output: Array = self._request.infer(np.ascontiguousarray(batch), share_inputs=True)[0]
        return output


open_network = Request
