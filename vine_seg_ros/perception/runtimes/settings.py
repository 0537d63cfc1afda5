"""Where and how the networks run."""

import os
from dataclasses import dataclass
from pathlib import Path

from vine_seg_ros.core.settings import Settings, setting


@dataclass(frozen=True)
class Runtime:
    """Its module in this package, and the precisions that it runs, fastest first."""

    module: str
    precisions: tuple[str, ...]


RUNTIMES = {  # in the order in which `auto` tries them
    "tensorrt": Runtime("tensorrt.engine", ("fp16", "fp32")),
    "onnxruntime-cuda": Runtime("onnxruntime", ("fp16", "fp32")),
    "torch": Runtime("torch", ("fp16", "fp32")),
    "onnxruntime": Runtime("onnxruntime", ("int8", "fp32")),
    "openvino": Runtime("openvino", ("int8", "fp32")),
}


@dataclass(frozen=True)
class RuntimeSettings(Settings):
    """The choice of runtime."""

    runtime: str = setting(
        "auto",
        "The runtime; `auto` takes the first of the others that works.",
        choices=("auto", *RUNTIMES),
    )
    precision: str = setting(
        "auto",
        "`auto` is FP16 on a GPU, and INT8 on a CPU with AVX2 or Arm's dot product.",
        choices=("auto", "fp32", "fp16", "int8"),
    )
    threads: int = setting(
        0, "CPU threads for inference; 0 is one for each core, up to 4.", limits=(0, 256)
    )
    engine_cache: str = setting(
        "", "The folder for compiled networks; by default `~/.cache/vine_seg_ros`."
    )


def cache_folder(engine_cache: str) -> Path:
    """The folder that the `engine_cache` setting names, or the default one."""
    usual = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "vine_seg_ros"
    return Path(engine_cache or usual).expanduser()
