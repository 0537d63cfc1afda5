"""From labels to a model folder. Needs the `train` extra.

`train` is the entry point. It has `fitting` run the `loop` on batches from `data`, and then has
`export` write the graphs. `adapt` and `compare` build on it.
"""

__all__ = ["adapt", "compare", "data", "device", "loop", "settings", "ssl_eln", "train"]
