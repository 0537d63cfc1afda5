"""OpenVINO, for x86 robots."""

import importlib
import sys
import threading
from functools import cache
from typing import Any

import numpy as np

from vine_seg_ros.core.arrays import Array
from vine_seg_ros.core.cpu import default_threads
from vine_seg_ros.runtimes.protocol import Graph
from vine_seg_ros.runtimes.settings import RuntimeSettings

_importing = threading.Lock()


def core() -> Any:
    """OpenVINO without its converter, whose import starts telemetry and stores a client id."""
    with _importing:
        return _core()


@cache
def _core() -> Any:
    converter = "openvino.tools.ovc"
    modules: dict[str, Any] = sys.modules
    blocked = modules.setdefault(converter, None) is None
    try:
        return importlib.import_module("openvino").Core()
    finally:
        if blocked:
            del modules[converter]


class Request:
    """A `Network` on OpenVINO's CPU device."""

    on_gpu = False

    def __init__(self, graph: Graph, settings: RuntimeSettings) -> None:
        model = core().read_model(graph.path)
        first = model.input(0)
        self.input_shape = tuple(
            side.get_length() if side.is_static else -1 for side in first.partial_shape
        )
        self.input_dtype: str = first.element_type.to_dtype().name
        options = {
            "INFERENCE_NUM_THREADS": settings.threads or default_threads(),
            "INFERENCE_PRECISION_HINT": "f32",  # else it picks bfloat16 where the CPU has it
            "ENABLE_CPU_PINNING": False,  # the robot's other work needs to move it aside
        }
        self._request = core().compile_model(model, "CPU", options).create_infer_request()

    def __call__(self, batch: Array) -> Array:
        output: Array = self._request.infer(np.ascontiguousarray(batch), share_inputs=True)[0]
        return output


open_network = Request
