"""A light anchor-free YOLO: MobileNetV4, a narrow top-down neck and one head at stride 8."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from vine_seg_ros.networks.blocks import Encoder, conv, separable

STRIDE = 8
WIDTH = 64  # channels of the neck and the head
CHANNELS = (64, 96, 128)  # of the encoder at strides 8, 16 and 32
TYPICAL_DISTANCE = 24.0  # pixels from a cell to its box's edge; where training starts
LARGEST_EXPONENT = 4.0  # 24 e^4 = 1310 pixels: wider than any input, and finite in FP16


def _score_layer(width: int, classes: int) -> nn.Conv2d:
    layer = nn.Conv2d(width, classes, 1)
    assert layer.bias is not None
    nn.init.constant_(layer.bias, -math.log(99))  # nearly every cell is background
    return layer


class Detector(nn.Module):
    """Maps images to (batch, 4 + classes, height / 8, width / 8).

    Each cell holds its distance in pixels to the left, top, right and bottom of its box, then one
    score per class. Height and width are multiples of 32.
    """

    def __init__(self, classes: int = 1, pretrained: bool = False, width: int = WIDTH) -> None:
        super().__init__()
        self.encoder = Encoder("mobilenetv4_conv_small.e2400_r224_in1k", (1, 2, 3), pretrained)
        self.lateral = nn.ModuleList(conv(channels, width) for channels in CHANNELS)
        self.merge = nn.ModuleList(separable(width, 5) for _ in range(3))
        self.head = separable(width, 3)
        # The ltrb distances. Stored weights and graphs know this layer by its name.
        self.reach = nn.Conv2d(width, 4, 1)
        self.score = _score_layer(width, classes)

    def rearrange_classes(self, sources: Sequence[int | None]) -> None:
        """Replace the classes. New class i keeps the weights of old class `sources[i]`, if any."""
        old, self.score = self.score, _score_layer(self.score.in_channels, len(sources))
        for before, after in zip(old.parameters(), self.score.parameters(), strict=True):
            for row, source in enumerate(sources):
                if source is not None:
                    after.data[row] = before.data[source]

    def decode(self, features: list[Tensor]) -> tuple[Tensor, Tensor]:
        """Map the encoder's features to the ltrb distances and the classes' logits."""
        x = self.merge[2](self.lateral[2](features[2]))
        for level in (1, 0):
            above = functional.interpolate(x, scale_factor=2.0)
            x = self.merge[level](self.lateral[level](features[level]) + above)
        x = self.head(x)
        with torch.autocast(x.device.type, enabled=False):  # bfloat16 would move edges by pixels
            x = x.to(self.reach.weight.dtype)
            distances = self.reach(x).clamp(max=LARGEST_EXPONENT).exp() * TYPICAL_DISTANCE
            # A trunk thinner than a cell can lie beside its centre, so a distance may be negative.
            return distances - STRIDE, self.score(x)

    def forward(self, images: Tensor) -> Tensor:
        distances, logits = self.decode(self.encoder(images))
        return torch.cat([distances, logits.sigmoid()], 1)
