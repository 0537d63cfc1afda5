"""From labels to a model folder. Needs the `train` extra."""
