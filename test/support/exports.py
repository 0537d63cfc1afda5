"""ONNX files that Ultralytics really exports. It is AGPL, so they are never committed."""

import os
import subprocess
import sys
from pathlib import Path

import cv2
import pytest


@pytest.fixture(scope="session")
def exports(tmp_path_factory, view):
    python = Path(sys.prefix) / "peers" / "bin" / "python"
    if not python.exists():
        pytest.skip("scripts/setup --dev makes the environment with Ultralytics")
    folder = tmp_path_factory.mktemp("exports")
    cv2.imwrite(str(folder / "photo.png"), view.image[48:432])
    script = Path(__file__).with_name("export_with_ultralytics.py")
    done = subprocess.run(
        [python, script],
        cwd=folder,
        env={**os.environ, "PYTHONPATH": str(Path(__file__).parents[2])},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return folder
