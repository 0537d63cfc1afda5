"""Pieces that the detector and the segmenter share."""

import copy
from typing import Any

import timm
import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

PIXEL_SCALE = 1 / 64  # A power of two keeps every pixel value exact in half precision.


def conv(inputs: int, outputs: int, kernel: int = 1, groups: int = 1) -> nn.Sequential:
    """Convolution, batch norm and ReLU: one fused operation in every runtime, also in INT8."""
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, groups=groups, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


def separable(channels: int, kernel: int) -> nn.Sequential:
    """A depthwise convolution followed by a pointwise one."""
    return nn.Sequential(
        conv(channels, channels, kernel, groups=channels), conv(channels, channels)
    )


class Encoder(nn.Module):
    """The first stages of a timm MobileNet, taking raw camera pixels.

    ImageNet's channel order, mean and deviation are absorbed into the first convolution and its
    batch norm, so normalising costs no pass over the image.
    """

    def __init__(
        self, name: str, taps: tuple[int, ...], pretrained: bool, depths: tuple[int, ...] = ()
    ) -> None:
        """Keep the stages up to the last of `taps`, whose outputs `forward` returns.

        `depths` shortens each stage to its first few blocks.
        """
        super().__init__()
        source: Any = timm.create_model(name, pretrained=pretrained)
        self.taps = taps
        self.pixel_scale = PIXEL_SCALE
        self.stem: nn.Conv2d = source.conv_stem
        self.norm: nn.BatchNorm2d = source.bn1
        self.stages: nn.Sequential = source.blocks[: taps[-1] + 1]
        for index, depth in enumerate(depths):
            self.stages[index] = source.blocks[index][:depth]

        mean, std = (
            torch.tensor(source.pretrained_cfg[key]).view(3, 1, 1) for key in ("mean", "std")
        )
        assert self.norm.running_mean is not None
        with torch.no_grad():
            self.norm.running_mean += (self.stem.weight * mean / std).sum((1, 2, 3))
            self.stem.weight.copy_((self.stem.weight / (255 * PIXEL_SCALE * std)).flip(1))

    def freeze(self, stages: int) -> None:
        """Keep the stem and the first `stages` as they are. They are the slowest to train."""
        for module in (self.stem, self.norm, self.stages[:stages]) if stages else ():
            module.requires_grad_(False)

    def forward(self, images: Tensor) -> list[Tensor]:
        # TensorRT takes a uint8 input only if the cast comes first.
        x = images.to(self.stem.weight.dtype).permute(0, 3, 1, 2)
        if self.pixel_scale != 1.0:
            x = x * self.pixel_scale
        x = self.norm(self.stem(x))
        features = []
        for index, stage in enumerate(self.stages):
            x = stage(x)
            if index in self.taps:
                features.append(x)
        return features


def for_inference(network: nn.Module) -> nn.Module:
    """A copy with the pixel scale and every batch norm folded into the convolutions."""
    network = copy.deepcopy(network).eval().requires_grad_(False)
    for parent in list(network.modules()):
        if isinstance(parent, Encoder):
            parent.stem.weight *= parent.pixel_scale
            parent.pixel_scale = 1.0
        # In these networks a batch norm is always declared after the convolution that it follows.
        last = ""
        for name, child in list(parent.named_children()):
            if isinstance(child, nn.Conv2d):
                last = name
            elif isinstance(child, nn.BatchNorm2d):
                setattr(parent, last, fuse_conv_bn_eval(getattr(parent, last), child))
                setattr(parent, name, getattr(child, "act", nn.Identity()))  # timm's norms activate
    return network
