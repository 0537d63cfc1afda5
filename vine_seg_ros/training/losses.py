"""What each network is asked to minimise. Each loss comes as named parts, for the curves."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from vine_seg_ros.networks.detector import STRIDE, Detector
from vine_seg_ros.networks.teacher import Student, Teacher, resized

CELLS_PER_BOX = 10
BOX_WEIGHT = 5.0
TOKEN_WEIGHT = 4.0


class Cells(NamedTuple):
    """What a detector says in each cell of a batch."""

    centres: Tensor  # (cells, 2)
    boxes: Tensor  # (batch, cells, 4)
    logits: Tensor  # (batch, cells, classes)

    @classmethod
    def of(cls, reach: Tensor, logits: Tensor) -> "Cells":
        """From the maps of `Detector.decode`."""
        rows, columns = (torch.arange(side, device=reach.device) + 0.5 for side in reach.shape[2:])
        centres = torch.stack(torch.meshgrid(columns, rows, indexing="xy"), 2).view(-1, 2) * STRIDE
        reach, logits = (each.flatten(2).transpose(1, 2) for each in (reach, logits))
        starts = centres - reach[..., :2]
        ends = torch.maximum(centres + reach[..., 2:], starts + 0.1)
        return cls(centres, torch.cat([starts, ends], 2), logits)


def detector_loss(
    network: Detector, images: Tensor, objects: Tensor, labelled: Tensor
) -> dict[str, Tensor]:
    """Of a batch of `DetectorBatches`, against its labels."""
    return label_loss(Cells.of(*network.decode(network.encoder(images))), objects, labelled)


def teacher_loss(
    network: Teacher, images: Tensor, objects: Tensor, labelled: Tensor
) -> dict[str, Tensor]:
    """The same for the teacher."""
    return label_loss(Cells.of(*network(images)[:2]), objects, labelled)


def student_loss(
    teacher: Teacher, student: Student, images: Tensor, objects: Tensor, labelled: Tensor
) -> dict[str, Tensor]:
    """Knowledge distillation: against the labels, and everywhere against the teacher's answer."""
    with torch.no_grad():
        *answer, wanted_tokens = teacher(images)
        taught = Cells.of(*answer)
    *answer, tokens = student(images)
    cells, scores = Cells.of(*answer), taught.logits.sigmoid()
    weights = scores.amax(2).square()
    share = _share(weights.sum(1) / CELLS_PER_BOX * 4)
    # Less the teacher's own entropy, so that perfect agreement costs nothing.
    divergence = _cross_entropy(cells.logits, scores) - _cross_entropy(taught.logits, scores)
    box_error = _complete_iou_loss(cells.boxes, taught.boxes) * weights * share
    likeness = functional.cosine_similarity(
        tokens.float(), resized(wanted_tokens, tokens.shape[2:])
    )
    return label_loss(cells, objects, labelled) | {
        "teacher's score": 2 * (divergence.sum(2) * share).sum() / _total(scores.sum(2) * share),
        "teacher's box": BOX_WEIGHT * box_error.sum() / _total(weights * share),
        "teacher's tokens": TOKEN_WEIGHT * (1 - likeness.mean()),
    }


def label_loss(cells: Cells, objects: Tensor, labelled: Tensor) -> dict[str, Tensor]:
    """Binary cross-entropy and CIoU under task-aligned assignment (Feng et al., TOOD, 2021).

    Where `labelled` is false for a class, a cell without an object is not taught as background.
    """
    with torch.no_grad():
        owners, quality = assign(cells, objects)
        true = objects.gather(1, owners[..., None].expand(-1, -1, 5))
        classes = torch.arange(cells.logits.shape[2], device=objects.device)
        wanted = (true[..., 4:] == classes) * quality[..., None]
        known = labelled.flatten(2).transpose(1, 2) | (quality[..., None] > 0)
        share = _share((objects[..., 4] >= 0).sum(1))
        total = _total(quality * share)
    score_error = (_cross_entropy(cells.logits, wanted) * known).sum(2)
    box_error = _complete_iou_loss(cells.boxes, true[..., :4]) * quality
    return {
        "score": (score_error * share).sum() / total,
        "box": BOX_WEIGHT * (box_error * share).sum() / total,
    }


def assign(cells: Cells, objects: Tensor) -> tuple[Tensor, Tensor]:
    """Give each object the cells that predict it best.

    Returns each cell's object, and its target score, which is 0 for a cell without one.
    """
    boxes, kinds = objects[:, :, None, :4], objects[..., 4:].long()
    middle, half = (boxes[..., :2] + boxes[..., 2:]) / 2, (boxes[..., 2:] - boxes[..., :2]) / 2
    # Even a trunk thinner than a cell gets a column of cells.
    inside = ((cells.centres - middle).abs() <= half.clamp(min=STRIDE * 0.6)).all(3) & (kinds >= 0)
    iou = _iou(boxes, cells.boxes[:, None])
    scores = cells.logits.sigmoid().transpose(1, 2).take_along_dim(kinds.clamp(min=0), 1)
    alignment = scores.sqrt() * (iou + 1e-3) ** 6 * inside
    chosen = inside & (alignment >= alignment.topk(CELLS_PER_BOX).values[..., -1:])
    owners = (iou * chosen).argmax(1)
    chosen &= owners[:, None] == torch.arange(objects.shape[1], device=iou.device)[:, None]
    alignment = alignment * chosen
    quality = alignment / alignment.amax(2, True).clamp(min=1e-30) * (iou * chosen).amax(2, True)
    return owners, quality.amax(1)


def _share(counts: Tensor) -> Tensor:
    """Each image's weight, so that a few images full of far trunks do not outweigh close-ups."""
    return counts.clamp(min=3).rsqrt()[:, None]


def _total(weights: Tensor) -> Tensor:
    return weights.sum().clamp(min=1)


def _cross_entropy(logits: Tensor, wanted: Tensor) -> Tensor:
    return functional.binary_cross_entropy_with_logits(logits, wanted, reduction="none")


def _iou(first: Tensor, second: Tensor) -> Tensor:
    """Of boxes that broadcast against each other."""
    starts, ends = first[..., :2].maximum(second[..., :2]), first[..., 2:].minimum(second[..., 2:])
    common, *areas = (
        sides[..., 0] * sides[..., 1]
        for sides in ((ends - starts).clamp(min=0), _sides(first), _sides(second))
    )
    return common / (areas[0] + areas[1] - common + 1e-7)


def _sides(boxes: Tensor) -> Tensor:
    return boxes[..., 2:] - boxes[..., :2]


def _complete_iou_loss(found: Tensor, true: Tensor) -> Tensor:
    """Zheng et al., 2020. torchvision's makes the GPU wait for the CPU."""
    iou = _iou(found, true)
    hull = found[..., 2:].maximum(true[..., 2:]) - found[..., :2].minimum(true[..., :2])
    offset = ((found - true)[..., :2] + (found - true)[..., 2:]) / 2
    first, second = (torch.atan2(*_sides(each).unbind(-1)) for each in (found, true))
    shape = (2 / math.pi * (first - second)).square()
    balance = (shape / (1 - iou + shape + 1e-7)).detach()
    return 1 - iou + offset.square().sum(-1) / hull.square().sum(-1) + balance * shape


def segmenter_loss(network: nn.Module, crops: Tensor, masks: Tensor) -> dict[str, Tensor]:
    """Of any network that maps crops to logits."""
    return mask_loss(network(crops), masks)


def mask_loss(logits: Tensor, masks: Tensor) -> dict[str, Tensor]:
    """The paper's Dice loss with cross-entropy, on logits enlarged as the paste enlarges them."""
    wanted = masks[:, None] / 255
    logits = functional.interpolate(logits.float(), wanted.shape[2:], mode="bilinear")
    found = logits.sigmoid()
    dice = (2 * (found * wanted).sum((1, 2, 3)) + 1) / ((found + wanted).sum((1, 2, 3)) + 1)
    return {
        "dice": 1 - dice.mean(),
        "pixel": functional.binary_cross_entropy_with_logits(logits, wanted),
    }
