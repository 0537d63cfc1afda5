"""SAM 2.1's image encoder and prompt decoder, for images of any size and not just 1024×1024."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from transformers import Sam2Model

MULTIPLE = 32  # the sides of the encoder's input are multiples of this
STRIDE = 4  # input pixels for each cell of a mask
MEAN, DEVIATION = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)  # ImageNet's, as RGB


@dataclass(frozen=True, eq=False)
class Features:
    """One image at strides 4, 8 and 16, each (1, channels, height, width)."""

    fine: Tensor
    middle: Tensor
    coarse: Tensor

    def to(self, device: torch.device | str, dtype: torch.dtype) -> "Features":
        """The same features on another device, or in another precision."""
        return Features(*(each.to(device, dtype) for each in (self.fine, self.middle, self.coarse)))


class ImageEncoder(nn.Module):
    """The slow half of SAM. It is frozen, so its output can be cached."""

    def __init__(self, sam: Sam2Model) -> None:
        super().__init__()
        self.vision = sam.vision_encoder
        self.fine, self.middle = sam.mask_decoder.conv_s0, sam.mask_decoder.conv_s1
        self.no_memory = sam.no_memory_embedding
        self.requires_grad_(False)

    def forward(self, image: Tensor) -> Features:
        """Encode uint8 BGR (height, width, 3), padded on the right and below to a MULTIPLE."""
        mean, deviation = (torch.tensor(each, device=image.device) for each in (MEAN, DEVIATION))
        pixels = ((image.flip(2) - mean) / deviation).permute(2, 0, 1)[None]
        height, width = image.shape[:2]
        pixels = nn.functional.pad(pixels, (0, -width % MULTIPLE, 0, -height % MULTIPLE))
        fine, middle, coarse = self.vision(pixels).fpn_hidden_states
        return Features(
            self.fine(fine), self.middle(middle), coarse + self.no_memory.view(1, -1, 1, 1)
        )


class PromptDecoder(nn.Module):
    """The quick half of SAM, which gives a mask for each prompt."""

    def __init__(self, sam: Sam2Model) -> None:
        super().__init__()
        self.prompts, self.masks = sam.prompt_encoder, sam.mask_decoder

    def forward(self, features: Features, prompts: Tensor) -> tuple[Tensor, Tensor]:
        """From (n, points, 3) rows of x, y and kind, to logits (n, 1, h, w) and tokens (n, 256)."""
        height, width = features.coarse.shape[2:]
        device = prompts.device
        with torch.autocast(device.type, enabled=False):  # bfloat16 cannot hold a position
            sparse, _ = self.prompts(
                prompts[None, ..., :2] - 0.5, prompts[None, ..., 2].long(), None, None
            )
            columns, rows = (torch.arange(side, device=device) + 0.5 for side in (width, height))
            cells = torch.stack(torch.meshgrid(columns, rows, indexing="xy"), -1)
            positions = self.prompts.shared_embedding(cells / self.prompts.image_embedding_size[0])
        logits, _, tokens, _ = self.masks(
            image_embeddings=features.coarse,
            image_positional_embeddings=positions.permute(2, 0, 1)[None],
            sparse_prompt_embeddings=sparse,
            dense_prompt_embeddings=self.prompts.no_mask_embed.weight.view(1, -1, 1, 1),
            multimask_output=False,
            high_resolution_features=[features.fine, features.middle],
        )
        return logits[0].float(), tokens[0, :, 0].float()
