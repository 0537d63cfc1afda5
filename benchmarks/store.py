"""Whether a project slows down as it grows."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.measures import print_table, seconds
from vine_seg_ros.datasets.labels import objects_of
from vine_seg_ros.datasets.project.history import FrameLabels
from vine_seg_ros.datasets.project.project import Project
from vine_seg_ros.frames.frame import Frame
from vine_seg_ros.simulation.renderer import render
from vine_seg_ros.simulation.viewpoints import robot_camera
from vine_seg_ros.simulation.vineyard import Vineyard

SIZES, ROUNDS = (500, 50_000), 200


def filled(folder, count, state="reviewed"):
    """A project in which each frame has six masks. The frames' files are links to one image."""
    view = render(Vineyard(1), robot_camera((720, 1280), 0.4))
    with Project.open(folder, create=True) as project, project.database.writing():
        objects = objects_of(view.trunks, {"trunk": project.class_id("trunk")})[:6]
        objects = tuple(replace(each, state=state) for each in objects)
        first = project.stage(Frame(view.image, "first.png"), "rendered")
        original = project.entry(project.add_staged(first)[0]).path
        for number in range(1, count + 1):
            if number > 1:
                values = {**first.values, "source_name": f"{number}.png", "position": number}
                project.add_staged(replace(first, digest=f"{number:032x}.png", values=values))
                (path := project.entry(number).path).parent.mkdir(exist_ok=True)
                path.hardlink_to(original)
            project.edit(number, FrameLabels(objects, state, confidence=number * 0.618 % 1))
    return folder


def _open(folder):
    with Project.open(folder) as project:
        project.read(1)


def _edit(project, frame):
    entry, labels = project.read(frame)
    changed = replace(labels.objects[0], score=labels.objects[0].score / 2)
    project.edit(frame, replace(labels, objects=(changed, *labels.objects[1:])), entry.revision)


def store():
    """Time opening a project and reading one frame's labels, and saving one edit to the disk."""
    rng, times = np.random.default_rng(0), {size: [] for size in SIZES}
    with TemporaryDirectory() as scratch:
        projects = {size: Project.open(filled(Path(scratch, str(size)), size)) for size in SIZES}
        for _ in range(ROUNDS):
            for size, project in projects.items():
                frame = int(rng.integers(size)) + 1
                times[size].append([seconds(_open, project.folder), seconds(_edit, project, frame)])
    rows = [[size, *(f"{ms:.2f}" for ms in np.median(times[size], 0) * 1000)] for size in SIZES]
    print_table("Median milliseconds.", ["frames", "opening", "saving an edit"], rows)
