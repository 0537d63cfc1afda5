"""Fine-tunes DropClick on a few labelled frames."""
