"""PSP on MobileNetV2 for 128×128 crops, with light skips that keep thin trunks."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from vine_seg_ros.networks.blocks import Encoder, conv, separable

GRID = 8  # cells across a 128-pixel crop at stride 16
BINS = (1, 2, 4)
WIDTH = 32


class PyramidPooling(nn.Module):
    """PSPNet's context module. The bins divide the grid, so every runtime has the operations."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.levels = nn.ModuleList(
            nn.Sequential(
                nn.AvgPool2d(GRID // bins),
                nn.Conv2d(inputs, WIDTH, 1),
                nn.ReLU(inplace=True),
                nn.Upsample(scale_factor=GRID // bins),
            )
            for bins in BINS
        )
        self.fuse = conv(inputs + WIDTH * len(BINS), outputs)

    def forward(self, x: Tensor) -> Tensor:
        fused: Tensor = self.fuse(torch.cat([x, *(level(x) for level in self.levels)], 1))
        return fused


class Segmenter(nn.Module):
    """Maps crops to logits of the centred trunk, (batch, 1, 32, 32).

    The logits are not enlarged here, since pasting them into the frame resamples them anyway.
    """

    def __init__(self, pretrained: bool = False) -> None:
        super().__init__()
        self.encoder = Encoder("mobilenetv2_100.ra_in1k", (1, 2, 4), pretrained)
        self.context = PyramidPooling(96, WIDTH)
        self.lateral = nn.ModuleList(conv(channels, WIDTH) for channels in (24, 32))
        self.merge = nn.ModuleList(separable(WIDTH, 3) for _ in range(2))
        self.head = nn.Conv2d(WIDTH, 1, 1)

    def forward(self, crops: Tensor) -> Tensor:
        logits: Tensor = self.head(self.decode(self.encoder(crops)))
        return logits

    def decode(self, features: list[Tensor]) -> Tensor:
        """What the head sees, (batch, WIDTH, 32, 32)."""
        x: Tensor = self.context(features[2])
        for level in (1, 0):
            above = functional.interpolate(x, scale_factor=2.0)
            x = self.merge[level](self.lateral[level](features[level]) + above)
        return x
