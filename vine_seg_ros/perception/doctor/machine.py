"""Describes this machine for `vine-seg doctor`, with nothing that identifies it or its user."""

import ctypes
import importlib.metadata
import os
import platform
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np

from vine_seg_ros.core.machine import jetson
from vine_seg_ros.core.machine.cpu import usable_cores
from vine_seg_ros.perception.runtimes.selection import has_gpu

BOARD_FILE = Path("/proc/device-tree/model")
PACKAGES = ("tensorrt", "cuda-bindings", "onnxruntime", "onnxruntime-gpu", "openvino", "torch")


def describe_machine() -> dict[str, str]:
    """Hardware, versions and power settings, by the name of each line."""
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    facts = {
        "vine_seg_ros": _version("vine_seg_ros") or "not installed",
        "system": f"{_system()}, Python {platform.python_version()}",
        "ROS": os.environ.get("ROS_DISTRO") or "no installation is sourced",
        "CPU": f"{_processor()}, {usable_cores()} cores, {memory:.0f} GiB",
        "GPU": _gpu(),
        "packages": ", ".join(
            [f"numpy {np.__version__}", f"OpenCV {cv2.__version__}"]
            + [f"{name} {version}" for name in PACKAGES if (version := _version(name))]
        ),
    }
    return {**facts, **_jetson_facts()} if jetson.is_jetson() else facts


def _jetson_facts() -> dict[str, str]:
    board = _read(BOARD_FILE).strip("\0") or "unknown board"
    if (clocks := jetson.gpu_clock_range()) is None:
        clock = "unknown"
    elif clocks[0] == clocks[1]:
        clock = f"fixed at {clocks[1]} MHz"
    else:
        clock = f"{clocks[0]} to {clocks[1]} MHz; `sudo jetson_clocks` fixes it at the highest"
    return {
        "Jetson": f"{board}, L4T {jetson.l4t_release()}",
        "power mode": jetson.power_mode() or "unknown; see `nvpmodel -q`",
        "GPU clock": clock,
    }


def _version(package: str) -> str:
    """A package's version, or empty. It is not imported, which would take seconds and can fail."""
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return ""


def _system() -> str:
    with suppress(OSError):
        return platform.freedesktop_os_release()["PRETTY_NAME"]
    return platform.system()


def _processor() -> str:
    lines = _read(Path("/proc/cpuinfo")).splitlines()
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.machine())


def _gpu() -> str:
    if not has_gpu():
        return "NVIDIA's driver finds none"
    driver = ctypes.CDLL("libcuda.so.1")
    device, version, name = ctypes.c_int(), ctypes.c_int(), ctypes.create_string_buffer(256)
    driver.cuDeviceGet(ctypes.byref(device), 0)
    driver.cuDeviceGetName(name, len(name), device)
    driver.cuDriverGetVersion(ctypes.byref(version))
    cuda = f"{version.value // 1000}.{version.value % 1000 // 10}"
    return f"{name.value.decode()}, with a driver for CUDA {cuda}"


def _read(path: Path) -> str:
    with suppress(OSError):
        return path.read_text(errors="replace")
    return ""
