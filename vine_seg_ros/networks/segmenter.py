"""PSP on MobileNetV2 for crops of 128 rows, with light skips that keep thin trunks."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from vine_seg_ros.geometry.crops import CROP_SIZE, CROP_STEP
from vine_seg_ros.networks.blocks import Encoder, conv, separable

GRID = CROP_SIZE // CROP_STEP  # rows of the coarsest features
BINS = (1, 2, 4)
WIDTH = 32
DEPTHS = (1, 1, 2, 3, 2)  # blocks in each stage, where MobileNetV2 has 1, 2, 3, 4 and 3
CROP_WIDTHS = (32, 48, 80, CROP_SIZE)  # 45%, 74%, 95% and all of the labelled trunks fit these


def _pyramid(inputs: int, cells: list[tuple[int, int]]) -> nn.ModuleList:
    """For each size of cell: average over it, mix the channels, and spread the result over it."""
    return nn.ModuleList(
        nn.Sequential(
            nn.AvgPool2d(cell),
            nn.Conv2d(inputs, WIDTH, 1),
            nn.ReLU(inplace=True),
            nn.Upsample(scale_factor=cell),
        )
        for cell in cells
    )


class BandPooling(nn.Module):
    """PSPNet's context module, with bins that span the crop's width, so that any width will do."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.levels = _pyramid(inputs, [(GRID // bins, 1) for bins in BINS])
        self.bands = nn.Conv2d(WIDTH * len(BINS), outputs, 1)
        self.cells = conv(inputs, outputs)[:2]

    def forward(self, x: Tensor) -> Tensor:
        rows = x.mean(3, keepdim=True)
        bands = self.bands(torch.cat([level(rows) for level in self.levels], 1))
        return functional.relu(self.cells(x) + bands)


class SquarePooling(nn.Module):
    """PSPNet's context module with square bins, for whole crops alone."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.levels = _pyramid(inputs, [(GRID // bins, GRID // bins) for bins in BINS])
        self.fuse = conv(inputs + WIDTH * len(BINS), outputs)

    def forward(self, x: Tensor) -> Tensor:
        fused: Tensor = self.fuse(torch.cat([x, *(level(x) for level in self.levels)], 1))
        return fused


class Segmenter(nn.Module):
    """Maps crops to logits of the centred object, (batch, 1, 32, width / 4).

    The logits are not enlarged here, since pasting them into the frame resamples them anyway.
    """

    def __init__(self, pretrained: bool = False, square: bool = False) -> None:
        """`square` is the deeper network in model folders of format 1, which takes whole crops."""
        super().__init__()
        self.crop_widths = (CROP_SIZE,) if square else CROP_WIDTHS
        depths = () if square else DEPTHS
        self.encoder = Encoder("mobilenetv2_100.ra_in1k", (1, 2, 4), pretrained, depths)
        self.context = (SquarePooling if square else BandPooling)(96, WIDTH)
        self.lateral = nn.ModuleList(conv(channels, WIDTH) for channels in (24, 32))
        self.merge = nn.ModuleList(separable(WIDTH, 3) for _ in range(2))
        self.head = nn.Conv2d(WIDTH, 1, 1)

    def forward(self, crops: Tensor) -> Tensor:
        logits: Tensor = self.head(self.decode(self.encoder(crops)))
        return logits

    def decode(self, features: list[Tensor]) -> Tensor:
        """The features that the head turns into logits, (batch, WIDTH, 32, width / 4)."""
        x: Tensor = self.context(features[2])
        for level in (1, 0):
            above = functional.interpolate(x, scale_factor=2.0)
            x = self.merge[level](self.lateral[level](features[level]) + above)
        return x
