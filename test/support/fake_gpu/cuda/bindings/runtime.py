"""A stand-in for CUDA on host memory. Work runs only when waited for, so a missing wait shows."""

import ctypes
import os
from enum import Enum
from types import SimpleNamespace

cudaError_t = Enum("cudaError_t", "cudaSuccess cudaErrorNoDevice")
cudaMemcpyKind = Enum("cudaMemcpyKind", "cudaMemcpyHostToDevice cudaMemcpyDeviceToHost")
cudaStreamCaptureMode = Enum("cudaStreamCaptureMode", "cudaStreamCaptureModeThreadLocal")
cudaStreamNonBlocking, cudaEventBlockingSync, cudaEventDisableTiming = 1, 1, 2
OK = cudaError_t.cudaSuccess

memory, streams, capturing, graphs, launches = {}, [], {}, [], []


def enqueue(stream, work):
    capturing.get(stream, streams[stream]).append(work)


def cudaGetDevice():
    return OK if os.environ.get("FAKE_GPU", "Orin") else cudaError_t.cudaErrorNoDevice, 0


def cudaGetDeviceProperties(device):
    return OK, SimpleNamespace(name=os.environ.get("FAKE_GPU", "Orin").encode(), major=8, minor=7)


def cudaMalloc(size):
    block = ctypes.create_string_buffer(size)
    memory[ctypes.addressof(block)] = block
    return OK, ctypes.addressof(block)


def cudaFree(address):
    del memory[address]
    return (OK,)


def cudaStreamCreateWithFlags(flags):
    streams.append([])
    return OK, len(streams) - 1


def cudaMemcpyAsync(to, source, size, kind, stream):
    assert size <= min(len(memory[to]), len(memory[source]))
    enqueue(stream, lambda: ctypes.memmove(to, source, size))
    return (OK,)


def cudaEventCreateWithFlags(flags):
    return OK, SimpleNamespace()


def cudaEventRecord(event, stream):
    event.stream = stream
    return (OK,)


def cudaEventSynchronize(event):
    while streams[event.stream]:
        streams[event.stream].pop(0)()
    return (OK,)


def cudaStreamBeginCapture(stream, mode):
    capturing[stream] = []
    return (OK,)


def cudaStreamEndCapture(stream):
    return OK, capturing.pop(stream)


def cudaGraphInstantiate(graph, flags):
    graphs.append(list(graph))
    return OK, len(graphs) - 1


def cudaGraphLaunch(graph, stream):
    launches.append(graph)
    streams[stream].extend(graphs[graph])
    return (OK,)


def cudaGraphExecDestroy(graph):
    graphs[graph] = None
    return (OK,)


def _nothing(*arguments):
    return (OK,)


cudaMallocHost, cudaFreeHost = cudaMalloc, cudaFree
cudaStreamDestroy = cudaEventDestroy = cudaGraphDestroy = _nothing
cudaGetLastError = _nothing
