"""The training loop of every network: one cycle of AdamW, a moving average, and checkpoints."""

import copy
import os
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset

from vine_seg_ros.core.arrays import Array
from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.core.files import replacing
from vine_seg_ros.core.memory import keep_freed_memory
from vine_seg_ros.training.depthwise import FastDepthwise
from vine_seg_ros.training.device import best_device, mixed_precision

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

    def batches(self, first: int, device: str) -> Iterator[tuple[Tensor, Tensor]]:
        """The batches from a step on. A GPU needs several processes to feed it."""
        workers = min((os.cpu_count() or 1) - 1, 16) if device == "cuda" else 0
        steps = range(first, self.steps)
        for images, targets in DataLoader(self, None, sampler=steps, num_workers=workers):
            yield images.to(device), targets.to(device)


@dataclass(frozen=True)
class Course:
    """What a network is taught, and how fast."""

    steps: int
    batches: Callable[[int, str], Iterator[Any]]  # from a step on, on a device
    loss: Callable[[Any, Any], dict[str, Tensor]]  # of the network on a batch, by part
    rate: Callable[[str], float]  # the peak learning rate of the parameter of that name


def fit(
    network: nn.Module,
    course: Course,
    checkpoint: Path,
    run_id: str,
    on_step: Callable[[int, float], None],
) -> History:
    """Train `network` in place, going on from the checkpoint if it is of the same `run_id`."""
    device = best_device()
    keep_freed_memory()
    network.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    average = copy.deepcopy(network)
    optimiser = _optimiser(network, course.rate)
    parts: dict[str, Any] = {"network": network, "average": average, "optimiser": optimiser}
    history = _resume(checkpoint, run_id, parts)

    saved = time.monotonic()
    for batch in course.batches(len(history), device):
        for group in optimiser.param_groups:
            group["lr"] = group["peak"] * _one_cycle((len(history) + 0.5) / course.steps)
        with mixed_precision(device), FastDepthwise():
            losses = course.loss(network, batch)
        total = torch.stack(list(losses.values())).sum()
        if not total.isfinite():
            raise VineSegError(f"the loss is not finite at step {len(history)}; check the labels")
        optimiser.zero_grad()
        torch.autograd.backward(total)
        nn.utils.clip_grad_norm_(network.parameters(), 10.0)
        optimiser.step()
        history.append({name: part.item() for name, part in losses.items()})
        move_towards(average, network, max(10 / (len(history) + 9), 1e-3))

        if time.monotonic() - saved > SECONDS_BETWEEN_CHECKPOINTS or len(history) == course.steps:
            with replacing(checkpoint) as scratch:
                states = {name: part.state_dict() for name, part in parts.items()}
                torch.save({"run_id": run_id, "history": history, **states}, scratch)
            saved = time.monotonic()
        on_step(len(history), total.item())

    network.load_state_dict(average.state_dict())
    network.to("cpu", memory_format=torch.contiguous_format).eval()  # type: ignore[call-overload]
    return history


def _optimiser(network: nn.Module, rate: Callable[[str], float]) -> torch.optim.Optimizer:
    named = list(network.named_parameters())
    groups = [
        {
            "params": [p for name, p in named if rate(name) == peak and (p.ndim > 1) == decays],
            "peak": peak,
            "weight_decay": 0.05 if decays else 0.0,
        }
        for peak in sorted({rate(name) for name, _ in named})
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
