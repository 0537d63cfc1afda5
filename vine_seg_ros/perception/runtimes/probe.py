"""A stored input with its float32 output, which a runtime must reproduce before it is used."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from vine_seg_ros.core.arrays import Array
from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.perception.runtimes.selection import LoadedNetwork, ProbeError

TOLERANCE = {"fp32": 0.01, "fp16": 0.05, "int8": 0.35}  # for `deviation`


@dataclass(frozen=True, eq=False)
class Probe:
    """A batch, and what the network gave for it when it was exported."""

    batch: Array
    expected: Array

    @classmethod
    def read(cls, path: Path) -> "Probe":
        """Read a model folder's probe."""
        try:
            with np.load(path) as arrays:
                return cls(arrays["input"], arrays["output"])
        except Exception as error:  # numpy, zipfile and zlib share no other base
            raise VineSegError(f"{path} is missing or damaged: {error}") from error

    def write(self, path: Path) -> None:
        """Store it in a model folder."""
        np.savez_compressed(path, input=self.batch, output=self.expected)

    def deviation(self, output: Array) -> float:
        """The worst channel's RMS error, as a share of that channel's RMS."""
        errors, sizes = (
            np.square(each).mean((0, 2, 3)) for each in (output - self.expected, self.expected)
        )
        return float(np.sqrt(errors / np.maximum(sizes, 1e-4)).max())

    def check(self, loaded: LoadedNetwork) -> None:
        """Raise `ProbeError` unless the network agrees."""
        output = loaded.network(self.batch)
        if output.shape != self.expected.shape or not np.isfinite(output).all():
            raise ProbeError("its output for the probe is not finite, or has the wrong shape")
        if (deviation := self.deviation(output)) > TOLERANCE[loaded.graph.precision]:
            raise ProbeError(f"its output for the probe is {deviation:.0%} off the stored one")
