"""Measures one part, as docs/benchmarks.md says. By default: cpu, node and video."""

import argparse
import importlib
from pathlib import Path

from benchmarks.measures import OUT

MODULES = {
    "cpu": "frame",
    "gpu": "frame",
    "node": "node",
    "video": "video",
    "accuracy": "accuracy",
    "bags": "bags",
    "store": "store",
    "plants": "dropclick",
    "trunks": "dropclick",
    "clicks": "clicks",
    "page": "page",
    "teachers": "teachers",
    "adapt": "adapt",
    "downstream": "downstream",
    "gaze": "gaze",
    "rows": "rows",
    "tracking": "rows",
    "soak": "soak",
    "features": "features",
    "yielding": "yielding",
}

parser = argparse.ArgumentParser("scripts/benchmark", description=__doc__)
parser.add_argument("part", nargs="?", choices=MODULES)
parser.add_argument("--video", type=Path, help="time this recording, not a rendered one")
parser.add_argument("--against", type=Path, help="with cpu: also time this other checkout")
parser.add_argument("--model", type=Path, help="with accuracy: score this model folder")
arguments = parser.parse_args()
OUT.mkdir(parents=True, exist_ok=True)
for part in [arguments.part] if arguments.part else ["cpu", "node", "video"]:
    run = getattr(importlib.import_module(f"benchmarks.{MODULES[part]}"), part)
    options = {"video": arguments.video, "cpu": arguments.against, "accuracy": arguments.model}
    run(options[part]) if part in options else run()
