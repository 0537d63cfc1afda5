"""Runs `vine-seg` as a user does."""

import json
import subprocess
import sys


def vine_seg(*arguments, fails=False, cwd=None):
    """What it printed. Whether it works or fails, it must show no traceback."""
    command = [sys.executable, "-m", "vine_seg_ros.cli", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, cwd=cwd)
    assert "Traceback" not in done.stderr, done.stderr
    assert bool(done.returncode) == fails, done.stdout + done.stderr
    return done.stderr if fails else done.stdout


def instances(folder):
    return json.loads((folder / "instances.json").read_text())
