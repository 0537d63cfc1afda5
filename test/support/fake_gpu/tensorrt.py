"""A stand-in for TensorRT on ONNX Runtime. It tests our code around TensorRT, not TensorRT.

The environment steers it, so that child processes behave alike:
FAKE_TRT_VERSION, FAKE_TRT_LOG (gets a line for each build), FAKE_TRT_SECONDS (that a build takes),
and FAKE_TRT_FAULT (`nan` or `skew` in FP16 engines, `always` in all, `uncapturable`,
`unsized` for an output whose size depends on the data, `fp16 build` or `any build` for builds that
fail, `fp16 load` for an engine that does not load, `padding` for wrong outputs in large batches,
and `no sharing` for an engine of version 8 that was built without PROFILE_SHARING_0806).
"""

import json
import os
import time
import weakref
from enum import Enum
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnxruntime
from cuda.bindings import runtime as cuda

__version__ = os.environ.get("FAKE_TRT_VERSION", "10.3.0")
_major = int(__version__.split(".")[0])
BuilderFlag = Enum("BuilderFlag", "FP16 TF32" if _major < 11 else "TF32")
NetworkDefinitionCreationFlag = SimpleNamespace(**({"EXPLICIT_BATCH": 0} if _major < 11 else {}))
TensorIOMode = Enum("TensorIOMode", "INPUT OUTPUT")
if _major < 11:
    PreviewFeature = Enum("PreviewFeature", "PROFILE_SHARING_0806")
if _major > 8:
    ExecutionContextAllocationStrategy = Enum("ExecutionContextAllocationStrategy", "USER_MANAGED")
ACTIVATION_BYTES = 4096
engines, contexts = weakref.WeakSet(), []  # those that live; a weak reference to each ever made
_TYPES = {"tensor(uint8)": ("UINT8", np.uint8), "tensor(float)": ("FLOAT", np.float32)}


class Logger:
    WARNING = ERROR = None

    def __init__(self, level):
        pass


class OnnxParser:
    def __init__(self, network, logger):
        self._network = network

    def parse_from_file(self, path):
        first = onnxruntime.InferenceSession(path).get_inputs()[0]
        self._network.onnx = Path(path).read_bytes()
        self._network.half = ".fp16." in path
        self._network.get_input = lambda _: SimpleNamespace(name=first.name, shape=_dims(first))
        return True


class Builder:
    def __init__(self, logger):
        self._notes = {"version": __version__, "flags": [], "profile": None, "sharing": _major > 8}

    def create_network(self, flags):
        assert flags == (1 if _major == 8 else 0)
        return SimpleNamespace()

    def create_builder_config(self):
        return SimpleNamespace(
            set_flag=lambda flag: self._notes["flags"].append(flag.name),
            add_optimization_profile=lambda profile: 0,
            set_preview_feature=lambda feature, on: self._notes.update(sharing=on),
            create_timing_cache=self._create_timing_cache,
            set_timing_cache=self._set_timing_cache,
        )

    def _create_timing_cache(self, stored):
        """It holds a dot for each build that has used it."""
        return None if stored.strip(b".") else SimpleNamespace(serialize=lambda: stored + b".")

    def _set_timing_cache(self, cache, ignore_mismatch):
        self._notes["timed_before"] = len(cache.serialize()) - 1
        return True

    def create_optimization_profile(self):
        return SimpleNamespace(set_shape=lambda name, *shapes: self._notes.update(profile=shapes))

    def build_serialized_network(self, network, config):
        self._notes["half"] = network.half or "FP16" in self._notes["flags"]
        with Path(os.environ["FAKE_TRT_LOG"]).open("a") as log:
            print(json.dumps({**self._notes, "pid": os.getpid()}), file=log)
        print("TensorRT chatters on standard output", flush=True)
        time.sleep(float(os.environ.get("FAKE_TRT_SECONDS", 0)))
        if _fault() == "any build" or (_fault() == "fp16 build" and self._notes["half"]):
            return None
        return b"ftrt\n" + json.dumps(self._notes).encode() + b"\n" + network.onnx


class Runtime:
    def __init__(self, logger):
        pass

    def deserialize_cuda_engine(self, plan):
        if not plan.startswith(b"ftrt\n"):
            return None
        _, notes, onnx = plan.split(b"\n", 2)
        notes = json.loads(notes)
        if _fault() == "fp16 load" and notes["half"]:
            return None
        return _Engine(notes, onnx) if notes["version"] == __version__ else None


class _Engine:
    num_io_tensors = 2

    def __init__(self, notes, onnx):
        self.notes, self.session = notes, onnxruntime.InferenceSession(onnx)
        self.input, self.output = self.session.get_inputs()[0], self.session.get_outputs()[0]
        self.profile_holders = weakref.WeakSet()
        setattr(
            self, "device_memory_size_v2" if _major > 8 else "device_memory_size", ACTIVATION_BYTES
        )
        engines.add(self)

    def get_tensor_name(self, index):
        return (self.input, self.output)[index].name

    def get_tensor_mode(self, name):
        return TensorIOMode.INPUT if name == self.input.name else TensorIOMode.OUTPUT

    def get_tensor_dtype(self, name):
        return SimpleNamespace(
            name=_TYPES[self.input.type][0] if name == self.input.name else "FLOAT"
        )

    def get_tensor_shape(self, name):
        return _dims(self.input)

    def get_tensor_profile_shape(self, name, profile):
        return self.notes["profile"]

    def create_execution_context(self, strategy):
        assert strategy == ExecutionContextAllocationStrategy.USER_MANAGED
        return _Context(self)

    def create_execution_context_without_device_memory(self):
        assert _major < 11
        return _Context(self)


class _Context:
    def __init__(self, engine):
        self._engine, self._addresses, self._shapes = engine, {}, {}
        self._dtype = _TYPES[engine.input.type][1]
        # Version 8 gives an engine's profile to one living context unasked.
        self._lacks_profile = (
            _major == 8 and engine.notes["profile"] and any(engine.profile_holders)
        )
        if not self._lacks_profile:
            engine.profile_holders.add(self)
        contexts.append(weakref.ref(self))

    def set_optimization_profile_async(self, index, stream):
        if self._lacks_profile and (not self._engine.notes["sharing"] or _fault() == "no sharing"):
            raise RuntimeError("Error in set optimization profile async.")
        self._lacks_profile = False
        return True

    def set_input_shape(self, name, shape):
        if self._lacks_profile:
            return False
        least, _, most = self._engine.notes["profile"] or [_dims(self._engine.input)] * 3
        if not all(low <= side <= high for low, side, high in zip(least, shape, most, strict=True)):
            return False
        output = self._engine.session.run(None, {name: np.zeros(shape, self._dtype)})[0]
        self._shapes = {name: shape, self._engine.output.name: output.shape}
        return True

    def get_tensor_shape(self, name):
        if _fault() == "unsized" and name == self._engine.output.name:
            return (-1, *self._shapes[name][1:])
        return self._shapes[name]

    def set_tensor_address(self, name, address):
        self._addresses[name] = address
        return True

    def execute_async_v3(self, stream):
        if _fault() == "uncapturable" and stream in cuda.capturing:
            return False
        cuda.enqueue(stream, self._run)
        return True

    def _run(self):
        assert len(cuda.memory[self.device_memory]) >= ACTIVATION_BYTES
        source, result = (
            np.ndarray(self._shapes[each.name], dtype, cuda.memory[self._addresses[each.name]])
            for each, dtype in (
                (self._engine.input, self._dtype),
                (self._engine.output, np.float32),
            )
        )
        result[:] = self._engine.session.run(None, {self._engine.input.name: source})[0]
        fault = _fault()
        if self._engine.notes["half"] or fault == "always":
            result *= {"nan": np.nan, "always": np.nan, "skew": 0.8}.get(fault, 1)
        if fault == "padding":
            result[4:] = 0


def _fault():
    return os.environ.get("FAKE_TRT_FAULT")


def _dims(tensor):
    return tuple(side if isinstance(side, int) else -1 for side in tensor.shape)
