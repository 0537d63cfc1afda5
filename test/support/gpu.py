"""Puts the stand-ins for TensorRT and CUDA in place, for this process and its children."""

import json
import os
import sys
from pathlib import Path

import pytest

FAKES = Path(__file__).parent / "fake_gpu"
AFFECTED = ("cuda", "tensorrt", "vine_seg_ros.perception.runtimes.tensorrt")


def _unload():
    names = [
        name for name in sys.modules if any(f"{name}.".startswith(f"{each}.") for each in AFFECTED)
    ]
    return {name: sys.modules.pop(name) for name in names}


class FakeGpu:
    def __init__(self, folder, monkeypatch):
        self.cache, self._log, self._monkeypatch = (
            folder / "engines",
            folder / "builds",
            monkeypatch,
        )
        self._log.touch()
        self.set(FAKE_TRT_LOG=str(self._log), XDG_CACHE_HOME=str(folder / "default"))

    def set(self, **variables):
        """Change the machine, as between two starts of a robot."""
        for name, value in variables.items():
            self._monkeypatch.setenv(name, value)
        _unload()

    @property
    def builds(self):
        return [json.loads(line) for line in self._log.read_text().splitlines()]


@pytest.fixture
def fake_gpu(tmp_path, monkeypatch):
    pytest.importorskip("onnxruntime")
    real = _unload()
    monkeypatch.syspath_prepend(FAKES)
    monkeypatch.setenv("PYTHONPATH", str(FAKES), prepend=os.pathsep)
    yield FakeGpu(tmp_path, monkeypatch)
    _unload()
    sys.modules.update(real)
