"""Edits frame N of a project for ever, and prints each edit once it is acknowledged."""

import os
import sys
from pathlib import Path

from vine_seg_ros.datasets.labels import LabelledObject
from vine_seg_ros.datasets.project.history import FrameLabels
from vine_seg_ros.datasets.project.project import Project


def labels_for(number):
    """Large enough to span pages, and wrong if any part is from another edit."""
    objects = (LabelledObject((0, 0, number, n), 1, maker="x" * 500) for n in range(20))
    return FrameLabels(tuple(objects), "reviewed")


def edit(folder, frame, acknowledge, most=10**9):
    with Project.open(folder) as project:
        for _ in range(most):
            entry = project.entry(frame)
            project.edit(frame, labels_for(entry.revision + 1), entry.revision)
            acknowledge(entry.revision + 1)


if __name__ == "__main__":
    # For each line of input, a child edits until it is killed. Forking spares the imports.
    for _ in sys.stdin:
        if not (child := os.fork()):
            os.write(1, f"{os.getpid()}\n".encode())
            edit(Path(sys.argv[1]), int(sys.argv[2]), lambda n: os.write(1, f"{n}\n".encode()))
        os.wait()
        os.write(1, b"ended\n")
