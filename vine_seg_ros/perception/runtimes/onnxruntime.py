"""ONNX Runtime, on the CPU or with CUDA."""

import onnxruntime

from vine_seg_ros.core.arrays import Array
from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.core.machine.cpu import default_threads
from vine_seg_ros.perception.runtimes.protocol import Graph
from vine_seg_ros.perception.runtimes.settings import RuntimeSettings

CUDA = "CUDAExecutionProvider"


class Session:
    """A `Network` on ONNX Runtime."""

    def __init__(self, graph: Graph, settings: RuntimeSettings) -> None:
        self.on_gpu = settings.runtime == "onnxruntime-cuda"
        if self.on_gpu and CUDA not in onnxruntime.get_available_providers():
            raise VineSegError("this onnxruntime was built without CUDA; install onnxruntime-gpu")
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 3
        options.intra_op_num_threads = settings.threads or default_threads()
        # Threads spin between the layers of a run and sleep after it, leaving the cores to others.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        # The default search would take seconds at every new batch size.
        provider = (
            (CUDA, {"cudnn_conv_algo_search": "HEURISTIC"})
            if self.on_gpu
            else "CPUExecutionProvider"
        )
        self._session = onnxruntime.InferenceSession(str(graph.path), options, [provider])
        if self.on_gpu and CUDA not in self._session.get_providers():
            raise VineSegError("onnxruntime could not start CUDA")
        self._session.disable_fallback()

        first = self._session.get_inputs()[0]
        self._input, self._outputs = first.name, [self._session.get_outputs()[0].name]
        self.input_shape = tuple(side if isinstance(side, int) else -1 for side in first.shape)
        self.input_dtype: str = first.type.removeprefix("tensor(").removesuffix(")")
        self.input_dtype = "float32" if self.input_dtype == "float" else self.input_dtype

    def __call__(self, batch: Array) -> Array:
        output: Array = self._session.run(self._outputs, {self._input: batch})[0]
        return output


open_network = Session
