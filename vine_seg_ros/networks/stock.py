"""The paper's grid of segmenters, from segmentation_models_pytorch, with our input and output."""

import torch
from torch import Tensor, nn

from vine_seg_ros.geometry.crops import CROP_SIZE

DECODERS = {"unet++": "unetplusplus", "deeplabv3+": "deeplabv3plus", "psp": "pspnet"}
ENCODERS = {"mobilenetv2": "tu-mobilenetv2_100", "efficientnet-b0": "tu-efficientnet_b0"}
MEAN, DEVIATION = (103.53, 116.28, 123.675), (57.375, 57.12, 58.395)  # ImageNet's, as BGR
PSP_GRID = CROP_SIZE // 8


class Stock(nn.Module):
    """Maps uint8 BGR crops to logits, (batch, 1, 128, 128)."""

    crop_widths = (CROP_SIZE,)

    def __init__(self, architecture: str, pretrained: bool) -> None:
        """`architecture` is a decoder and an encoder, with an underscore between."""
        import segmentation_models_pytorch as smp  # slow to import, and only `compare` needs it

        super().__init__()
        decoder, encoder = architecture.split("_")
        weights = "imagenet" if pretrained else None
        whole = smp.create_model(DECODERS.get(decoder, decoder), ENCODERS[encoder], weights)
        self.encoder, self.decoder, self.head = (
            whole.encoder,
            whole.decoder,
            whole.segmentation_head,
        )
        if decoder == "psp":
            enlarge = nn.UpsamplingBilinear2d(PSP_GRID)
            self.decoder.psp.blocks = nn.ModuleList(
                nn.Sequential(_Bins(each.pool[0].output_size[0]), each.pool[1], enlarge)
                for each in self.decoder.psp.blocks
            )

    def forward(self, crops: Tensor) -> Tensor:
        pixels = crops.float()  # TensorRT takes a uint8 input only if the cast comes first
        pixels = (pixels - pixels.new_tensor(MEAN)) / pixels.new_tensor(DEVIATION)
        logits: Tensor = self.head(
            self.decoder(self.encoder(pixels.permute(0, 3, 1, 2)[:, [2, 1, 0]]))
        )
        return logits


class _Bins(nn.Module):
    """Adaptive average pooling as two matrix products, since ONNX lacks it for uneven bins."""

    weights: Tensor

    def __init__(self, bins: int) -> None:
        super().__init__()
        self.register_buffer("weights", nn.AdaptiveAvgPool1d(bins)(torch.eye(PSP_GRID)), False)

    def forward(self, x: Tensor) -> Tensor:
        return self.weights.T @ x @ self.weights
