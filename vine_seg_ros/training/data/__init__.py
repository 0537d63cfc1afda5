"""Makes the networks' training batches from labels: splitting, sampling and augmentation."""

__all__ = ["augment", "detector", "segmenter", "splits", "teacher_tokens"]
