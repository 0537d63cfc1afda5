"""The networks' losses. Each comes as named parts, which are summed, and plotted one by one."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from vine_seg_ros.networks.detector import STRIDE, Detector
from vine_seg_ros.networks.teacher import TOKEN_STRIDE, Student

CELLS_PER_BOX = 10
BOX_WEIGHT = 5.0
TOKEN_WEIGHT = 8.0
OBJECT_TOKEN_WEIGHT = 3.0  # added to the 1 of any other token


class Cells(NamedTuple):
    """A detector's prediction in each cell of its output grid."""

    centres: Tensor  # (cells, 2)
    boxes: Tensor  # (batch, cells, 4)
    logits: Tensor  # (batch, cells, classes)

    @classmethod
    def of(cls, distances: Tensor, logits: Tensor) -> "Cells":
        """From the maps of `Detector.decode`."""
        centres = _cell_centres(distances.shape[2:], STRIDE, distances.device)
        distances, logits = (each.flatten(2).transpose(1, 2) for each in (distances, logits))
        starts = centres - distances[..., :2]
        ends = torch.maximum(centres + distances[..., 2:], starts + 0.1)
        return cls(centres, torch.cat([starts, ends], 2), logits)


def detector_loss(
    network: Detector, images: Tensor, objects: Tensor, labelled: Tensor
) -> dict[str, Tensor]:
    """The loss on a batch of `DetectorBatches`."""
    return label_loss(Cells.of(*network.decode(network.encoder(images))), objects, labelled)


def student_loss(
    student: Student, images: Tensor, objects: Tensor, labelled: Tensor, wanted: Tensor
) -> dict[str, Tensor]:
    """The detector's loss, and the cosine distance of its tokens from the teacher's."""
    *maps, tokens = student(images)
    distance = 1 - functional.cosine_similarity(tokens.float(), wanted, 3)
    # Trunks cover little of a photo, and the student would learn mostly about leaves.
    centres = _cell_centres(tokens.shape[1:3], TOKEN_STRIDE, tokens.device)
    on_object = _inside(centres, objects, TOKEN_STRIDE).any(1).view_as(distance)
    weights = wanted.any(3) * (1 + OBJECT_TOKEN_WEIGHT * on_object)
    return label_loss(Cells.of(*maps), objects, labelled) | {
        "teacher's tokens": TOKEN_WEIGHT * (distance * weights).sum() / _total(weights)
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
    inside = _inside(cells.centres, objects, STRIDE)
    iou = _iou(boxes, cells.boxes[:, None])
    scores = cells.logits.sigmoid().transpose(1, 2).take_along_dim(kinds.clamp(min=0), 1)
    alignment = scores.sqrt() * (iou + 1e-3) ** 6 * inside
    chosen = inside & (alignment >= alignment.topk(CELLS_PER_BOX).values[..., -1:])
    owners = (iou * chosen).argmax(1)
    chosen &= owners[:, None] == torch.arange(objects.shape[1], device=iou.device)[:, None]
    alignment = alignment * chosen
    quality = alignment / alignment.amax(2, True).clamp(min=1e-30) * (iou * chosen).amax(2, True)
    return owners, quality.amax(1)


def _cell_centres(grid: torch.Size, stride: int, device: torch.device) -> Tensor:
    """x and y in pixels, row by row."""
    rows, columns = (torch.arange(side, device=device) + 0.5 for side in grid)
    return torch.stack(torch.meshgrid(columns, rows, indexing="xy"), 2).view(-1, 2) * stride


def _inside(centres: Tensor, objects: Tensor, stride: int) -> Tensor:
    """Which cells lie in each box, (batch, objects, cells). A thin box still gets a column."""
    boxes = objects[:, :, None, :4]
    middle, half = (boxes[..., :2] + boxes[..., 2:]) / 2, _sides(boxes) / 2
    return ((centres - middle).abs() <= half.clamp(min=stride * 0.6)).all(3) & (
        objects[..., 4:] >= 0
    )


def _share(counts: Tensor) -> Tensor:
    """Each image's weight, so that a few images full of far trunks do not outweigh close-ups."""
    return counts.clamp(min=3).rsqrt()[:, None]


def _total(weights: Tensor) -> Tensor:
    return weights.sum().clamp(min=1)


def _cross_entropy(logits: Tensor, wanted: Tensor) -> Tensor:
    return functional.binary_cross_entropy_with_logits(logits, wanted, reduction="none")


def _iou(first: Tensor, second: Tensor) -> Tensor:
    """The IoU of boxes that broadcast against each other."""
    starts, ends = first[..., :2].maximum(second[..., :2]), first[..., 2:].minimum(second[..., 2:])
    common, *areas = (
        sides[..., 0] * sides[..., 1]
        for sides in ((ends - starts).clamp(min=0), _sides(first), _sides(second))
    )
    return common / (areas[0] + areas[1] - common + 1e-7)


def _sides(boxes: Tensor) -> Tensor:
    return boxes[..., 2:] - boxes[..., :2]


def _complete_iou_loss(found: Tensor, true: Tensor) -> Tensor:
    """CIoU (Zheng et al., 2020). torchvision's makes the GPU wait for the CPU."""
    iou = _iou(found, true)
    hull = found[..., 2:].maximum(true[..., 2:]) - found[..., :2].minimum(true[..., :2])
    offset = ((found - true)[..., :2] + (found - true)[..., 2:]) / 2
    first, second = (torch.atan2(*_sides(each).unbind(-1)) for each in (found, true))
    shape = (2 / math.pi * (first - second)).square()
    balance = (shape / (1 - iou + shape + 1e-7)).detach()
    return 1 - iou + offset.square().sum(-1) / hull.square().sum(-1) + balance * shape


def segmenter_loss(network: nn.Module, crops: Tensor, masks: Tensor) -> dict[str, Tensor]:
    """The loss of any network that maps crops to logits."""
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
