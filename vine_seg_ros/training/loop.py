"""The training loop of every network: one cycle of AdamW, a moving average, and checkpoints."""

import copy
import time
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn
from torch.utils.data import DataLoader, Dataset

from vine_seg_ros.core.arrays import Array
from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.core.files import replacing
from vine_seg_ros.core.machine.cpu import usable_cores
from vine_seg_ros.core.machine.memory import keep_freed_memory
from vine_seg_ros.training.depthwise import FastDepthwise
from vine_seg_ros.training.device import best_device, mixed_precision

SECONDS_BETWEEN_CHECKPOINTS = 30

History = list[dict[str, float]]  # each step's loss, by part


@dataclass(frozen=True)
class Schedule(Dataset[tuple[Array, ...]]):
    """Every step's batch. It depends on seed and step alone, so a resumed run is the same run."""

    make_batch: Callable[[np.random.Generator, int, float], tuple[Array, ...]]
    steps: int
    batch_size: int
    seed: int

    def __getitem__(self, step: int) -> tuple[Array, ...]:
        return self.make_batch(
            np.random.default_rng([self.seed, step]), self.batch_size, step / self.steps
        )

    def batches(self, first: int, device: str) -> Iterator[list[Tensor]]:
        """The batches from a step on. A GPU needs several processes to feed it."""
        on_gpu = device == "cuda"
        loader = DataLoader(
            self,
            batch_size=None,
            sampler=range(first, self.steps),
            num_workers=min(usable_cores() - 1, 16) if on_gpu else 0,
            pin_memory=on_gpu,
        )
        for batch in loader:
            yield [each.to(device, non_blocking=True) for each in batch]


@dataclass(frozen=True)
class TrainingPlan:
    """The batches, the loss and the learning rates of one training."""

    steps: int
    batches: Callable[[int, str], Iterator[Any]]  # from a step on, on a device
    loss: Callable[[Any, Any], dict[str, Tensor]]  # of the network on a batch, by part
    rate: Callable[[str], float]  # the peak learning rate of the parameter of that name
    fixed_norms_from: float = 1.0  # of the steps; then batch norms keep their statistics


def fit(
    network: nn.Module,
    plan: TrainingPlan,
    checkpoint: Path,
    run_id: str,
    on_step: Callable[[int, float], None],
) -> History:
    """Train `network` in place, going on from the checkpoint if it is of the same `run_id`."""
    device = best_device()
    keep_freed_memory()
    network.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    average = copy.deepcopy(network)
    optimiser = _optimiser(network, plan.rate)
    parts: dict[str, Any] = {"network": network, "average": average, "optimiser": optimiser}
    history = _resume(checkpoint, run_id, parts)

    parameters, weights, averaged = list(network.parameters()), _floats(network), _floats(average)
    norms = [each for each in network.modules() if isinstance(each, nn.BatchNorm2d)]
    for norm in norms:
        norm.train(norm.weight.requires_grad)  # a frozen one keeps its statistics too

    saved = time.monotonic()
    for batch in plan.batches(len(history), device):
        progress = (len(history) + 0.5) / plan.steps
        for group in optimiser.param_groups:
            group["lr"] = group["peak"] * _one_cycle(progress)
        while norms and progress > plan.fixed_norms_from:
            norms.pop().eval()
        with mixed_precision(device), FastDepthwise() if device == "cpu" else nullcontext():
            losses = plan.loss(network, batch)
        values = torch.stack(list(losses.values()))
        optimiser.zero_grad()
        torch.autograd.backward(values.sum())
        nn.utils.clip_grad_norm_(parameters, 10.0)
        optimiser.step()
        history.append(dict(zip(losses, values.tolist(), strict=True)))  # the one wait for a GPU
        if not np.isfinite(total := sum(history[-1].values())):
            raise VineSegError(f"the loss is not finite at step {len(history)}; check the labels")
        _move(averaged, weights, max(10 / (len(history) + 9), 1e-3))

        if time.monotonic() - saved > SECONDS_BETWEEN_CHECKPOINTS or len(history) == plan.steps:
            with replacing(checkpoint) as scratch:
                states = {name: part.state_dict() for name, part in parts.items()}
                torch.save({"run_id": run_id, "history": history, **states}, scratch)
            saved = time.monotonic()
        on_step(len(history), total)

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
    """Interpolate weights in place: `average` moves `share` of the way to `network`."""
    _move(_floats(average), _floats(network), share)


def _floats(network: nn.Module) -> list[Tensor]:
    return [each for each in network.state_dict().values() if each.is_floating_point()]


def _move(averaged: list[Tensor], weights: list[Tensor], share: float) -> None:
    get_ema_multi_avg_fn(1 - share)(averaged, weights, None)  # type: ignore[no-untyped-call]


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
