"""The networks of SSL-ELN (Kwon and Kwak, CVPR 2022), around our segmenter."""

import copy

import torch
from torch import Tensor, nn
from torch.nn import functional

from vine_seg_ros.networks.blocks import PIXEL_SCALE, conv, separable
from vine_seg_ros.networks.segmenter import WIDTH, Segmenter


class ErrorNetwork(nn.Module):
    """The error localisation network: predicts where a segmentation of a crop is correct."""

    def __init__(self) -> None:
        super().__init__()
        self.image = nn.Sequential(nn.PixelUnshuffle(4), conv(48, WIDTH))
        self.mask = conv(2, WIDTH, 3)
        self.body = nn.Sequential(*(separable(WIDTH, 5) for _ in range(3)), nn.Conv2d(WIDTH, 1, 1))

    def forward(self, crops: Tensor, logits: Tensor) -> Tensor:
        """Logits of being correct. `logits` may hold several segmentations of the batch."""
        entropy = functional.binary_cross_entropy_with_logits(
            logits, logits.sigmoid(), reduction="none"
        )
        image = self.image(crops.permute(0, 3, 1, 2) * PIXEL_SCALE)
        image = image.repeat(len(logits) // len(crops), 1, 1, 1)
        correct: Tensor = self.body(image + self.mask(torch.cat([logits, entropy], 1)))
        return correct


class EmbeddingSegmenter(nn.Module):
    """A segmenter that also gives a unit vector for each cell, for the contrastive loss."""

    def __init__(self, segmenter: Segmenter) -> None:
        super().__init__()
        self.segmenter = segmenter
        self.project = nn.Sequential(conv(WIDTH, WIDTH), nn.Conv2d(WIDTH, WIDTH, 1))

    def forward(self, crops: Tensor) -> tuple[Tensor, Tensor, list[Tensor]]:
        """Mask logits, embeddings, and the encoder's features."""
        features = self.segmenter.encoder(crops)
        decoded = self.segmenter.decode(features)
        vectors = functional.normalize(self.project(decoded).float())
        return self.segmenter.head(decoded).float(), vectors, features


class SslEln(nn.Module):
    """The student, its EMA teacher, weak decoders that make plausible errors, and the ELN."""

    def __init__(self, pretrained: bool, weak_decoders: int) -> None:
        super().__init__()
        self.student = EmbeddingSegmenter(Segmenter(pretrained))
        self.teacher = copy.deepcopy(self.student).requires_grad_(False)
        self.weak = nn.ModuleList(Segmenter() for _ in range(weak_decoders))
        for each in self.weak:
            del each.encoder  # they decode the student's features
        self.errors = ErrorNetwork()
