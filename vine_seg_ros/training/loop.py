"""The training loop of both networks: one cycle of AdamW, a moving average, and checkpoints."""

import copy
import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset

from vine_seg_ros.core.arrays import Array
from vine_seg_ros.core.cpu import has_any
from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.core.files import replacing

ENCODER_RATE, HEAD_RATE = 7e-4, 3e-3
SECONDS_BETWEEN_CHECKPOINTS = 30

History = list[dict[str, float]]  # each step's loss, by part


@dataclass(frozen=True)
class Schedule(Dataset[tuple[Array, Array]]):
    """Every step's batch. It depends on seed and step alone, so a resumed run is the same run."""

    make_batch: Callable[[np.random.Generator, int, float], tuple[Array, Array]]
    steps: int
    batch_size: int
    seed: int

    def __getitem__(self, step: int) -> tuple[Array, Array]:
        return self.make_batch(
            np.random.default_rng([self.seed, step]), self.batch_size, step / self.steps
        )


def fit(
    network: nn.Module,
    loss: Callable[[Any, Tensor, Tensor], dict[str, Tensor]],
    schedule: Schedule,
    checkpoint: Path,
    run_id: str,
    on_step: Callable[[int, float], None],
) -> History:
    """Train `network` in place, going on from the checkpoint if it is of the same `run_id`."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    bfloat16 = (
        torch.cuda.is_bf16_supported(False)
        if device == "cuda"
        else has_any("avx512_bf16", "amx_bf16")
    )
    network.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    average = copy.deepcopy(network)
    optimiser = _optimiser(network)
    parts: dict[str, Any] = {"network": network, "average": average, "optimiser": optimiser}
    history = _resume(checkpoint, run_id, parts)

    workers = min((os.cpu_count() or 1) - 1, 16) if device == "cuda" else 0
    steps = range(len(history), schedule.steps)
    saved = time.monotonic()
    for images, targets in DataLoader(
        schedule, batch_size=None, sampler=steps, num_workers=workers
    ):
        for group in optimiser.param_groups:
            group["lr"] = group["peak"] * _one_cycle((len(history) + 0.5) / schedule.steps)
        with torch.autocast(device, torch.bfloat16, enabled=bfloat16):
            losses = loss(network, images.to(device), targets.to(device))
        total = torch.stack(list(losses.values())).sum()
        if not total.isfinite():
            raise VineSegError(f"the loss is not finite at step {len(history)}; check the labels")
        optimiser.zero_grad()
        torch.autograd.backward(total)
        nn.utils.clip_grad_norm_(network.parameters(), 10.0)
        optimiser.step()
        history.append({name: part.item() for name, part in losses.items()})
        move_towards(average, network, max(10 / (len(history) + 9), 1e-3))

        if time.monotonic() - saved > SECONDS_BETWEEN_CHECKPOINTS or len(history) == schedule.steps:
            with replacing(checkpoint) as scratch:
                states = {name: part.state_dict() for name, part in parts.items()}
                torch.save({"run_id": run_id, "history": history, **states}, scratch)
            saved = time.monotonic()
        on_step(len(history), total.item())

    network.load_state_dict(average.state_dict())
    network.to("cpu", memory_format=torch.contiguous_format).eval()  # type: ignore[call-overload]
    return history


def _optimiser(network: nn.Module) -> torch.optim.Optimizer:
    groups = [
        {
            "params": [
                p
                for name, p in network.named_parameters()
                if name.startswith("encoder.") == pretrained and (p.ndim > 1) == decays
            ],
            "peak": ENCODER_RATE if pretrained else HEAD_RATE,
            "weight_decay": 0.05 if decays else 0.0,
        }
        for pretrained in (True, False)
        for decays in (True, False)
    ]
    return torch.optim.AdamW(groups, fused=True)


def _one_cycle(progress: float) -> float:
    return float(min(progress / 0.05, 0.505 + 0.495 * np.cos(np.pi * progress)))


def move_towards(average: nn.Module, network: nn.Module, share: float) -> None:
    """Move the weights of `average` by `share` of the way to those of `network`."""
    for mean, value in zip(
        average.state_dict().values(), network.state_dict().values(), strict=True
    ):
        if mean.is_floating_point():
            mean.lerp_(value, share)


def _resume(checkpoint: Path, run_id: str, parts: dict[str, Any]) -> History:
    if not checkpoint.exists():
        return []
    state = torch.load(checkpoint, map_location="cpu", weights_only=True)
    if state["run_id"] != run_id:
        raise VineSegError(
            f"{checkpoint} is of a run with other data or settings; "
            "choose another --out, or delete it"
        )
    for name, part in parts.items():
        part.load_state_dict(state[name])
    history: History = state["history"]
    return history
