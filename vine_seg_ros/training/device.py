"""Where torch computes, and in which precision."""

import torch

from vine_seg_ros.core.machine.cpu import has_any


def best_device() -> str:
    """The GPU, if torch finds one."""
    return "cuda" if torch.cuda.is_available() else "cpu"


def mixed_precision(device: str) -> torch.autocast:
    """bfloat16 where the hardware has it; emulated, it is slower than float32."""
    native = (
        torch.cuda.is_bf16_supported(False)
        if device == "cuda"
        else has_any("avx512_bf16", "amx_bf16")
    )
    return torch.autocast(device, torch.bfloat16, enabled=native)
