"""Torch modules. They take uint8 BGR images as (batch, height, width, 3) and do no I/O."""
