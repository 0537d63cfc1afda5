"""DropClick on SAM 2.1: masks for clicked objects, and proposals for the others.

`labeller.Labeller` is the entry point. For each frame it keeps a `predictor.FramePredictor`, which
decodes prompts on an `encoded_frame.EncodedFrame`. `teaching` fine-tunes it, and the torch modules
are in `networks.dropclick`. `settings`, `metadata` and `weights` import without torch.
"""

__all__ = [
    "encoded_frame",
    "labeller",
    "metadata",
    "model",
    "predictor",
    "settings",
    "teaching",
    "weights",
]
