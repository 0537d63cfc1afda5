"""Runs a network as one CUDA graph for each input shape, for TensorRT and torch alike."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache

from vine_seg_ros.core.arrays import Array
from vine_seg_ros.perception.runtimes.protocol import Dims

MOST_OTHER_SHAPES = 8  # such as those of cameras with unusual proportions


@dataclass(frozen=True, eq=False)
class Captured:
    """The work for one input shape: `run` reads `source`, and returns when `result` is filled."""

    source: Array
    run: Callable[[], None]
    result: Array


class CapturedNetwork:
    """A `Network` on the GPU. Capturing is slow, so the expected shapes are captured at once.

    A batch is padded to the smallest of them that holds it. Any other shape is captured when it
    first comes.
    """

    on_gpu = True

    def __init__(
        self,
        input_shape: Dims,
        input_dtype: str,
        expected: Iterable[Dims],
        capture: Callable[[Dims], Captured],
    ) -> None:
        self.input_shape, self.input_dtype = input_shape, input_dtype
        self._expected = {shape: capture(shape) for shape in sorted(expected)}
        for captured in self._expected.values():
            captured.run()  # the first launch also copies the graph to the GPU
        self._other = lru_cache(maxsize=MOST_OTHER_SHAPES)(capture)

    def __call__(self, batch: Array) -> Array:
        count = len(batch)
        fitting = (
            captured
            for shape, captured in self._expected.items()
            if shape[1:] == batch.shape[1:] and shape[0] >= count
        )
        captured = next(fitting, None) or self._other(batch.shape)
        captured.source[:count] = batch
        captured.run()
        return captured.result[:count].copy()
