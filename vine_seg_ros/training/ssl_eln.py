"""Trains a segmenter on a few masks and many unlabelled crops, by SSL-ELN."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from vine_seg_ros.core.arrays import Array, Image
from vine_seg_ros.datasets.labels import LabelSet
from vine_seg_ros.networks.eln import SslEln
from vine_seg_ros.networks.segmenter import Segmenter
from vine_seg_ros.training.data.augment import relight
from vine_seg_ros.training.data.segmenter import SegmenterBatches
from vine_seg_ros.training.fitting import ENCODER_RATE, HEAD_RATE
from vine_seg_ros.training.loop import History, TrainingPlan, fit, move_towards
from vine_seg_ros.training.losses import mask_loss

# A weak decoder learns only while its loss is this many times the student's. The original's 20 and
# 50 are for 21 classes: with two, even an untrained decoder's loss stays below them.
LOSS_LIMITS = (1.5, 3.0)
WARM_UP = 0.4  # of the steps, on labelled crops alone
TEACHER_DECAY = 0.995
TEMPERATURE = 0.5
CONTRASTED = 512  # cells in the contrastive loss of a step
BATCH = 16


@dataclass(frozen=True, eq=False)
class Batch:
    """Labelled crops and, after the warm-up, unlabelled ones without and with colour jitter."""

    crops: Tensor
    masks: Tensor
    plain: Tensor | None = None
    relit: Tensor | None = None


def ssl_eln_loss(network: SslEln, batch: Batch) -> dict[str, Tensor]:
    """The parts of the loss. This also updates the EMA teacher, which no gradient reaches."""
    count = len(batch.crops)
    crops = batch.crops if batch.relit is None else torch.cat([batch.crops, batch.relit])
    logits, vectors, features = network.student(crops)
    losses = mask_loss(logits[:count], batch.masks)
    labelled_features = [each[:count].detach() for each in features]
    losses |= _error_losses(network, batch, logits[:count].detach(), labelled_features)

    # During the warm-up the teacher is a copy of the student.
    move_towards(network.teacher, network.student, 1 if batch.plain is None else 1 - TEACHER_DECAY)
    if batch.plain is not None:
        with torch.no_grad():
            teacher_logits, teacher_vectors, _ = network.teacher.eval()(batch.plain)
            trusted = network.errors.eval()(batch.plain, teacher_logits) > 0
            network.errors.train()
        labels = (teacher_logits > 0).float()
        errors = functional.binary_cross_entropy_with_logits(
            logits[count:], labels, reduction="none"
        )
        losses["pseudo"] = (errors * trusted).mean()
        losses["contrast"] = _contrast(vectors[count:], teacher_vectors, labels, trusted)
    return losses


def _error_losses(
    network: SslEln, batch: Batch, logits: Tensor, features: list[Tensor]
) -> dict[str, Tensor]:
    """The losses of the weak decoders, and of the error network on every decoder's masks."""
    truth = functional.adaptive_avg_pool2d(batch.masks[:, None] / 255, logits.shape[2])
    student_loss = functional.binary_cross_entropy_with_logits(logits, truth)
    losses, predictions = {}, [logits]
    for number, (weak, limit) in enumerate(zip(network.weak, LOSS_LIMITS, strict=True)):
        assert isinstance(weak, Segmenter)
        prediction = weak.head(weak.decode(features)).float()
        loss = functional.binary_cross_entropy_with_logits(prediction, truth)
        losses[f"weak {number}"] = loss * (loss > limit * student_loss)
        predictions.append(prediction.detach())
    correct = torch.cat([(each > 0) == (truth > 0.5) for each in predictions]).float()
    share = correct.mean((1, 2, 3), keepdim=True)
    weights = torch.where(correct > 0, 1, share / (1 - share).clamp(min=1e-3))  # errors are rare
    error_logits = network.errors(batch.crops, torch.cat(predictions)).float()
    losses["errors"] = functional.binary_cross_entropy_with_logits(error_logits, correct, weights)
    return losses


def _contrast(student: Tensor, teacher: Tensor, labels: Tensor, trusted: Tensor) -> Tensor:
    """Pull each trusted cell towards the teacher's cells of its class, and away from others."""
    cells = trusted.flatten().nonzero()[:, 0]
    cells = cells[:: len(cells) // CONTRASTED + 1]
    student_vectors, teacher_vectors = (
        each.permute(0, 2, 3, 1).flatten(0, 2)[cells] for each in (student, teacher)
    )
    same = labels.flatten()[cells, None] == labels.flatten()[cells]
    similarity = ((student_vectors @ teacher_vectors.T).float() / TEMPERATURE).exp()
    others = (similarity * ~same).mean(1, keepdim=True)
    return (torch.log1p(others / similarity) * same).sum() / same.sum().clamp(min=1)


def train_ssl_eln(
    labelled: LabelSet,
    unlabelled: Sequence[Image],
    steps: int,
    checkpoint: Path,
    on_step: Callable[[int, float], None],
) -> tuple[Segmenter, History]:
    """Train a student from ImageNet's weights, so that it has seen no masks but these."""
    torch.manual_seed(0)
    network, samples = SslEln(True, len(LOSS_LIMITS)), SegmenterBatches([labelled])

    def batches(first: int, device: str) -> Iterator[Batch]:
        for step in range(first, steps):
            rng = np.random.default_rng([0, step])
            parts: list[Array] = [*samples(rng, BATCH, 0)]
            if step >= WARM_UP * steps:
                chosen = rng.integers(len(unlabelled), size=BATCH)
                plain = np.stack([unlabelled[each][:, :: rng.choice([-1, 1])] for each in chosen])
                parts += [plain, np.stack([relight(rng, each) for each in plain])]
            yield Batch(*(torch.from_numpy(each).to(device) for each in parts))

    plan = TrainingPlan(
        steps,
        batches,
        ssl_eln_loss,
        lambda name: ENCODER_RATE if ".encoder." in name else HEAD_RATE,
    )
    history = fit(network, plan, checkpoint, checkpoint.stem, on_step)
    return network.student.segmenter, history
