"""A large detector that only training uses: ours, which also sees DINOv2's features."""

from typing import Any

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from vine_seg_ros.networks.blocks import conv
from vine_seg_ros.networks.detector import CHANNELS, Detector

VIT = "vit_small_patch14_dinov2.lvd142m"
PATCH, TOKEN_CHANNELS = 14, 384
TOKEN_STRIDE = 12  # pixels of the input; it is enlarged a little, since trunks are thin
TAPS = (5, 11)  # a block that still knows edges, and the last
NECK_WIDTH = 128


class Teacher(nn.Module):
    """DINOv2 recognises trunks in places unlike the training sites; the MobileNet places them."""

    def __init__(self, classes: int, pretrained: bool) -> None:
        super().__init__()
        self.detector = Detector(classes, pretrained, NECK_WIDTH)
        self.vit: Any = timm.create_model(
            VIT, pretrained=pretrained, dynamic_img_size=True, drop_path_rate=0.1
        )
        self.inject = nn.ModuleList(conv(TOKEN_CHANNELS * len(TAPS), each) for each in CHANNELS)
        statistics: Any = self.vit.pretrained_cfg
        self.mean, self.deviation = (
            nn.Buffer(torch.tensor(statistics[key]).view(3, 1, 1)) for key in ("mean", "std")
        )

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The two parts of `Detector.decode`, and the last block's tokens as a feature map."""
        size = [round(side / TOKEN_STRIDE) * PATCH for side in images.shape[1:3]]
        rgb = (images.flip(3).permute(0, 3, 1, 2) / 255 - self.mean) / self.deviation
        tokens = self.vit.forward_intermediates(
            resized(rgb, size), indices=list(TAPS), norm=True, intermediates_only=True
        )
        both = torch.cat(tokens, 1).contiguous(memory_format=torch.channels_last)
        features = [
            level + resized(inject(both), level.shape[2:])
            for level, inject in zip(self.detector.encoder(images), self.inject, strict=True)
        ]
        return *self.detector.decode(features), tokens[-1]


class Student(nn.Module):
    """A detector with a head that predicts the teacher's tokens. The head is not exported."""

    def __init__(self, detector: Detector) -> None:
        super().__init__()
        self.detector = detector
        self.project = nn.Sequential(
            conv(sum(CHANNELS[1:]), TOKEN_CHANNELS), nn.Conv2d(TOKEN_CHANNELS, TOKEN_CHANNELS, 1)
        )

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """As the teacher's, with the tokens at stride 16."""
        features = self.detector.encoder(images)
        coarse = functional.interpolate(features[2], scale_factor=2.0)
        return *self.detector.decode(features), self.project(torch.cat([features[1], coarse], 1))


def resized(maps: Tensor, size: list[int] | torch.Size) -> Tensor:
    """Feature maps at another height and width."""
    result: Tensor = functional.interpolate(maps, size, mode="bilinear")
    return result
