"""Fine-tunes DropClick on a few labelled frames; the entry point is `teach.fine_tune`."""

__all__ = ["teach"]
