"""What a runtime is given, a `Graph`, and what it returns, a `Network`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from vine_seg_ros.core.arrays import Array

Dims = tuple[int, ...]
LARGEST_BATCH = 8


@dataclass(frozen=True)
class Graph:
    """A network's file, and its input shapes: the smallest, the usual and the largest."""

    path: Path
    precision: str
    smallest: Dims
    usual: Dims
    largest: Dims
    expected: tuple[Dims, ...] = ()  # the shapes for which a runtime may prepare

    @property
    def input_shape(self) -> Dims:
        """-1 where the inputs differ."""
        return tuple(a if a == b else -1 for a, b in zip(self.smallest, self.largest, strict=True))


class Network(Protocol):
    """A loaded graph with one input. One thread at a time may call it."""

    input_shape: Dims  # -1 where it is free
    input_dtype: str
    on_gpu: bool

    def __call__(self, batch: Array, /) -> Array:
        """The graph's first output, in a new array that no later call overwrites."""
        ...
