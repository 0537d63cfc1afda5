"""What each network is asked to minimise. Each loss comes as named parts, for the curves."""

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.ops import box_iou, complete_box_iou_loss

from vine_seg_ros.networks.detector import STRIDE, Detector

CELLS_PER_BOX = 10
BOX_WEIGHT = 5.0


def detector_loss(network: Detector, images: Tensor, targets: Tensor) -> dict[str, Tensor]:
    """Binary cross-entropy and CIoU under task-aligned assignment (Feng et al., TOOD, 2021)."""
    reach, logits = network.decode(network.encoder(images))
    rows, columns = (torch.arange(side, device=reach.device) + 0.5 for side in reach.shape[2:])
    centres = torch.stack(torch.meshgrid(columns, rows, indexing="xy"), 2).view(-1, 2) * STRIDE
    reach, logits = (each.flatten(2).transpose(1, 2) for each in (reach, logits))
    boxes = torch.cat([centres - reach[..., :2], centres + reach[..., 2:]], 2)

    wanted = torch.zeros_like(logits)
    # Without this, a few images full of far trunks would outweigh all the close-ups.
    share = (targets[..., 4] >= 0).sum(1).clamp(min=3).rsqrt().view(-1, 1, 1)
    predicted, true, weights = [], [], []
    for index, padded in enumerate(targets):
        objects = padded[padded[:, 4] >= 0]
        cells, owners, quality = assign(
            centres, boxes[index].detach(), logits[index].detach().sigmoid(), objects
        )
        wanted[index, cells, objects[owners, 4].long()] = quality
        predicted.append(boxes[index, cells])
        true.append(objects[owners, :4])
        weights.append(quality * share[index, 0])
    total = (wanted * share).sum().clamp(min=1)
    misfit = complete_box_iou_loss(_upright(torch.cat(predicted)), torch.cat(true))
    return {
        "score": functional.binary_cross_entropy_with_logits(logits, wanted, share, reduction="sum")
        / total,
        "box": BOX_WEIGHT * (misfit * torch.cat(weights)).sum() / total,
    }


def _upright(boxes: Tensor) -> Tensor:
    return torch.cat([boxes[:, :2], torch.maximum(boxes[:, 2:], boxes[:, :2] + 0.1)], 1)


def assign(
    centres: Tensor, boxes: Tensor, scores: Tensor, objects: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """Give each object the cells that predict it best: their indices, owners and target scores."""
    if not len(objects):
        nothing = centres.new_zeros(0)
        return nothing.long(), nothing.long(), nothing
    middle, half = (objects[:, :2] + objects[:, 2:4]) / 2, (objects[:, 2:4] - objects[:, :2]) / 2
    # Even a trunk thinner than a cell gets a column of cells.
    inside = ((centres - middle[:, None]).abs() <= half.clamp(min=STRIDE * 0.6)[:, None]).all(2)
    iou = box_iou(objects[:, :4], _upright(boxes))
    alignment = scores.T[objects[:, 4].long()].sqrt() * (iou + 1e-3) ** 6 * inside
    chosen = inside & (alignment >= alignment.topk(CELLS_PER_BOX).values[:, -1:])
    chosen &= (iou * chosen).argmax(0) == torch.arange(len(objects), device=iou.device)[:, None]
    alignment = alignment * chosen
    quality = alignment / alignment.amax(1, True).clamp(min=1e-30) * (iou * chosen).amax(1, True)
    owners, cells = chosen.nonzero(as_tuple=True)
    return cells, owners, quality[owners, cells]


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
