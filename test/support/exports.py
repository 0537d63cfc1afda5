"""Ultralytics, in an environment of its own. It is AGPL, so its exports are never committed."""

import os
import subprocess
import sys
from pathlib import Path

import cv2
import pytest


@pytest.fixture(scope="session")
def ultralytics(tmp_path_factory):
    """Runs one of the scripts in this folder, and returns what it printed."""
    python = Path(sys.prefix) / "peers" / "bin" / "python"
    if not python.exists():
        pytest.skip("scripts/setup --dev makes the environment with Ultralytics")

    def run(script, *arguments, cwd=None):
        done = subprocess.run(
            [python, Path(__file__).with_name(script), *arguments],
            cwd=cwd or tmp_path_factory.mktemp("ultralytics"),
            env={**os.environ, "PYTHONPATH": str(Path(__file__).parents[2])},
            capture_output=True,
            text=True,
            timeout=600,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


@pytest.fixture(scope="session")
def exports(tmp_path_factory, view, ultralytics):
    folder = tmp_path_factory.mktemp("exports")
    cv2.imwrite(str(folder / "photo.png"), view.image[48:432])
    ultralytics("export_with_ultralytics.py", cwd=folder)
    return folder
