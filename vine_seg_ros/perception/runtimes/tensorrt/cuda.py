"""The parts of CUDA that running an engine needs: pinned buffers, one stream and its graphs."""

import ctypes
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np
from cuda.bindings import runtime

from vine_seg_ros.core.arrays import Array
from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.perception.runtimes.protocol import Dims


def checked(result: tuple[Any, ...]) -> Any:
    """The value from one of CUDA's (error, value) tuples."""
    error, *values = result
    if error != runtime.cudaError_t.cudaSuccess:
        raise VineSegError(f"CUDA reports {error.name}")
    return values[0] if values else None


def gpu_name() -> str:
    """The model and compute capability of the GPU in use."""
    try:
        gpu = checked(runtime.cudaGetDeviceProperties(checked(runtime.cudaGetDevice())))
    except (VineSegError, RuntimeError) as error:
        raise VineSegError(
            f"no usable GPU ({error}); cuda-bindings must match the installed CUDA"
        ) from error
    return f"{gpu.name.partition(bytes(1))[0].decode()} sm{gpu.major}{gpu.minor}"


def _owned(owner: object, release: Callable[[Any], Any], handle: Any) -> Any:
    """Return `handle`, and release it when `owner` is collected."""
    weakref.finalize(owner, release, handle).atexit = False  # at exit, CUDA may be gone already
    return handle


class DeviceMemory:
    """Memory on the GPU."""

    def __init__(self, size: int) -> None:
        self.device = int(_owned(self, runtime.cudaFree, checked(runtime.cudaMalloc(max(size, 1)))))


class Buffer(DeviceMemory):
    """Pinned host memory and device memory of one size."""

    def __init__(self, size: int) -> None:
        super().__init__(size)
        self.host = int(_owned(self, runtime.cudaFreeHost, checked(runtime.cudaMallocHost(size))))
        self._bytes = np.ctypeslib.as_array((ctypes.c_uint8 * size).from_address(self.host))
        self._bytes[:] = 0  # a padded batch's spare rows are computed too

    def view(self, shape: Dims, dtype: str) -> Array:
        """The start of the host memory as an array, valid while this buffer lives."""
        return np.ndarray(shape, dtype, self._bytes)


class Stream:
    """An ordered queue of GPU work."""

    def __init__(self) -> None:
        created = checked(runtime.cudaStreamCreateWithFlags(runtime.cudaStreamNonBlocking))
        self.handle = _owned(self, runtime.cudaStreamDestroy, created)
        # Waiting on this event sleeps; waiting on the stream would spin a core.
        flags = runtime.cudaEventBlockingSync | runtime.cudaEventDisableTiming
        self._done = _owned(
            self, runtime.cudaEventDestroy, checked(runtime.cudaEventCreateWithFlags(flags))
        )

    def upload(self, buffer: Buffer, size: int) -> None:
        """Queue a copy of the first `size` bytes to the device."""
        kind = runtime.cudaMemcpyKind.cudaMemcpyHostToDevice
        checked(runtime.cudaMemcpyAsync(buffer.device, buffer.host, size, kind, self.handle))

    def download(self, buffer: Buffer, size: int) -> None:
        """Queue a copy of the first `size` bytes to the host."""
        kind = runtime.cudaMemcpyKind.cudaMemcpyDeviceToHost
        checked(runtime.cudaMemcpyAsync(buffer.host, buffer.device, size, kind, self.handle))

    def wait(self) -> None:
        """Return when everything queued is done."""
        checked(runtime.cudaEventRecord(self._done, self.handle))
        checked(runtime.cudaEventSynchronize(self._done))

    def record(self, enqueue: Callable[[], None]) -> Callable[[], None]:
        """A function that queues the same work as `enqueue` in one launch, as a CUDA graph.

        Work that CUDA cannot capture, such as an engine with NMS inside, stays as it is.
        """
        # Thread-local, so that another thread may load the next model meanwhile.
        mode = runtime.cudaStreamCaptureMode.cudaStreamCaptureModeThreadLocal
        checked(runtime.cudaStreamBeginCapture(self.handle, mode))
        try:
            try:
                enqueue()
            finally:
                graph = _owned(
                    enqueue,
                    runtime.cudaGraphDestroy,
                    checked(runtime.cudaStreamEndCapture(self.handle)),
                )
        except VineSegError:
            runtime.cudaGetLastError()  # clears it
            return enqueue
        executable = _owned(
            enqueue, runtime.cudaGraphExecDestroy, checked(runtime.cudaGraphInstantiate(graph, 0))
        )

        # The graph lives as long as `enqueue`, which holds what it refers to.
        def launch(_keep: object = enqueue) -> None:
            checked(runtime.cudaGraphLaunch(executable, self.handle))

        return launch
