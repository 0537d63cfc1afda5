"""Scores predictions against true labels, for `evaluate`, training, `adapt` and the benchmarks.

`pairing` lines up the two sides' images and classes, and `matching` decides which prediction
belongs to which true object. Every score is built on those two: start at `evaluate` for label
files, and at `pipeline_scores` for a model that is loaded.
"""

__all__ = ["evaluate", "mistake_sheets", "pipeline_scores", "settings", "views"]
