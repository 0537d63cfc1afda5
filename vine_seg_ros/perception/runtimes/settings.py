"""Where and how the networks run."""

import os
from dataclasses import dataclass
from pathlib import Path

from vine_seg_ros.core.settings import Settings, setting

RUNTIMES = (
    "tensorrt",
    "onnxruntime-cuda",
    "torch",
    "onnxruntime",
    "openvino",
)  # the order of `auto`


@dataclass(frozen=True)
class RuntimeSettings(Settings):
    """The choice of back end."""

    runtime: str = setting(
        "auto",
        "The back end; `auto` takes the first of the others that works.",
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
    """What that setting stands for."""
    usual = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "vine_seg_ros"
    return Path(engine_cache or usual).expanduser()
