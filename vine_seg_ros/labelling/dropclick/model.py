"""Loads and saves DropClick's networks."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from transformers import Sam2Model
from transformers.utils import logging as transformers_log

from vine_seg_ros.core.arrays import Image
from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.core.files import replacing
from vine_seg_ros.labelling.dropclick.metadata import METADATA_KEY, LabellerMetadata
from vine_seg_ros.networks.dropclick import DropClick
from vine_seg_ros.networks.sam import Features, ImageEncoder
from vine_seg_ros.training.device import best_device, mixed_precision


@dataclass(frozen=True, eq=False)
class DropClickModel:
    """SAM's frozen image encoder and the trainable network, on one device."""

    encoder: ImageEncoder
    network: DropClick
    metadata: LabellerMetadata
    device: str

    @classmethod
    def load(
        cls, weights: Path, metadata: LabellerMetadata, taught: Path | None = None
    ) -> "DropClickModel":
        """Load SAM from the folder `weights`, and over it the file `taught`, if one is given."""
        sam = load_sam(weights)
        fingerprint = f"{sam.no_memory_embedding.detach().double().abs().sum():.4f}"
        if taught and fingerprint != metadata.fingerprint:
            raise VineSegError(
                f"{taught} was taught on SAM 2.1 {metadata.weights}, and {weights} holds another; "
                "give those weights, or teach again"
            )
        network = DropClick(sam, max(len(metadata.classes), 1))
        # Untaught, SAM replaces an unstable mask by an alternative. Teaching trains only the first.
        sam.mask_decoder.dynamic_multimask_via_stability = not metadata.classes
        if taught:
            network.load_state_dict(load_file(taught))
        device = best_device()
        encoder = ImageEncoder(sam).to(device).eval()
        return cls(
            encoder, network.to(device).eval(), replace(metadata, fingerprint=fingerprint), device
        )

    def save(self, path: Path) -> None:
        """Write the trainable network and the metadata, atomically."""
        weights = {
            name: each.cpu().contiguous() for name, each in self.network.state_dict().items()
        }
        with replacing(path) as scratch:
            save_file(weights, scratch, {METADATA_KEY: json.dumps(asdict(self.metadata))})

    @contextmanager
    def running(self) -> Iterator[None]:
        """The context for inference: no gradients, and mixed precision."""
        with torch.no_grad(), mixed_precision(self.device):
            yield

    def encode(self, image: Image) -> Features:
        """Run the image encoder, the slow step, on a BGR image that is already rescaled."""
        with self.running():
            features: Features = self.encoder(
                torch.from_numpy(np.ascontiguousarray(image)).to(self.device)
            )
        return features


def load_sam(weights: Path) -> Sam2Model:
    """Load the image model from a SAM 2.1 folder."""
    transformers_log.set_verbosity_error()  # type: ignore[no-untyped-call]
    transformers_log.disable_progress_bar()  # type: ignore[no-untyped-call]
    try:
        loaded: Any = Sam2Model.from_pretrained(
            weights,
            local_files_only=True,
            output_loading_info=True,
            # With the decoder's few tokens, the fused kernel's backward pass takes twice as long.
            attn_implementation={"": "eager", "vision_config": "sdpa"},
        )
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        raise VineSegError(f"{weights} does not hold SAM 2.1: {error}") from error
    sam: Sam2Model = loaded[0]
    if missing := loaded[1]["missing_keys"]:
        raise VineSegError(f"{weights} does not hold SAM 2.1: it lacks {min(missing)}")
    return sam
