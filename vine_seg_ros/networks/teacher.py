"""Feature distillation: DINOv2 as the teacher, and the detector as its student."""

from typing import Any

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from vine_seg_ros.networks.blocks import conv
from vine_seg_ros.networks.detector import CHANNELS, Detector

VIT = "vit_small_patch14_dinov2.lvd142m"
PATCH = 14  # pixels of the teacher's input to a token
TOKEN_CHANNELS = 384
TOKEN_STRIDE = 16  # pixels of the detector's input to a token
HEAD_WIDTH = 192


class Teacher(nn.Module):
    """Frozen DINOv2-small, which recognises trunks in places unlike the training sites."""

    def __init__(self, pretrained: bool) -> None:
        super().__init__()
        self.vit: Any = timm.create_model(VIT, pretrained=pretrained, dynamic_img_size=True)
        statistics: Any = self.vit.pretrained_cfg
        self.mean, self.deviation = (
            nn.Buffer(torch.tensor(statistics[key]).view(3, 1, 1)) for key in ("mean", "std")
        )

    def forward(self, images: Tensor) -> Tensor:
        """Maps images whose sides are multiples of 14 to tokens, (batch, rows, columns, 384)."""
        rgb = (images.flip(3).permute(0, 3, 1, 2) / 255 - self.mean) / self.deviation
        (tokens,) = self.vit.forward_intermediates(
            rgb, indices=1, norm=True, intermediates_only=True
        )
        result: Tensor = tokens.permute(0, 2, 3, 1)
        return result


class Student(nn.Module):
    """A detector with a head that predicts the teacher's tokens. The head is not exported."""

    def __init__(self, detector: Detector) -> None:
        super().__init__()
        self.detector = detector
        self.project = nn.Sequential(
            conv(sum(CHANNELS[1:]), HEAD_WIDTH), nn.Conv2d(HEAD_WIDTH, TOKEN_CHANNELS, 1)
        )

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The two parts of `Detector.decode`, and tokens in the teacher's layout at stride 16."""
        features = self.detector.encoder(images)
        coarse = functional.interpolate(features[2], scale_factor=2.0)
        tokens = self.project(torch.cat([features[1], coarse], 1)).permute(0, 2, 3, 1)
        return *self.detector.decode(features), tokens
