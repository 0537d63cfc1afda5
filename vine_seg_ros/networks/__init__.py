"""Torch modules. They take uint8 BGR images as (batch, height, width, 3) and do no I/O.

`detector` and `segmenter` run on the robot. `teacher`, `stock` and `eln` serve training alone, and
`sam` and `dropclick` the labeller.
"""

__all__ = [
    "blocks",
    "detector",
    "dropclick",
    "eln",
    "sam",
    "segmenter",
    "stock",
    "teacher",
    "weights",
]
