"""The gaze paper's first table and its radius curve. All gaze here is simulated."""

import shutil
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from matplotlib.figure import Figure

from benchmarks.dropclick import SETS, clicks_on, five_frames, taught_project
from benchmarks.measures import DATA, OUT, print_table
from benchmarks.metrics.gaze import gaze_measures
from vine_seg_ros.datasets import rle
from vine_seg_ros.datasets.formats.reading import read_labels
from vine_seg_ros.datasets.image_files import load_frame
from vine_seg_ros.datasets.project.project import Project
from vine_seg_ros.labelling.dropclick.settings import LabelSettings, WeightSettings
from vine_seg_ros.labelling.gaze.label import label_fixations
from vine_seg_ros.labelling.gaze.settings import GazeSettings
from vine_seg_ros.labelling.gaze.superpixels import WIDTH
from vine_seg_ros.labelling.label import label

SHIFTS = {"glasses": (15.97, 11.0), "screen": (2.37, 1.86)}  # the paper's mean and deviation
RADII = (30, 60, 90, 135, 200)
LOOKED_AT, ON_NOTHING, CONSTANT = 0.9, 0.2, 0.5


def simulated(images, tracker, seed=0):
    """Nine objects in ten get one or two fixations, and one fixation in five is on nothing.

    Half the mean error is a constant offset; the rest is random, scaled to the paper's mean.
    """
    rng, (mean, deviation) = np.random.default_rng(seed), SHIFTS[tracker]
    aims = [
        np.reshape(
            [
                c[:2]
                for c in clicks_on(each)
                if rng.random() < LOOKED_AT
                for _ in range(rng.integers(1, 3))
            ],
            (-1, 2),
        )
        for each in images
    ]
    count, shape = sum(map(len, aims)), (mean / deviation) ** 2 * 0.7
    constant = CONSTANT * mean * np.exp(2j * np.pi * rng.random())
    noise = rng.gamma(shape, mean / shape, count) * np.exp(2j * np.pi * rng.random(count))
    scale = min(
        np.linspace(0.3, 1.2, 200), key=lambda k: abs(np.abs(constant + k * noise).mean() - mean)
    )
    errors = iter(constant + scale * noise)
    fixations = []
    for image, points in zip(images, aims, strict=True):
        shifts = np.reshape(
            [(e.real, e.imag) for _, e in zip(points, errors, strict=False)], (-1, 2)
        )
        ground = np.argwhere(~rle.decode(rle.union([each.mask for each in image.objects])))[:, ::-1]
        strays = rng.choice(ground, rng.poisson(len(points) * ON_NOTHING / (1 - ON_NOTHING)))
        fixations.append(np.vstack([points + shifts * image.shape[1] / WIDTH, strays]))
    return fixations


def run(name, images, scratch, settings, tracker):
    """The measures and the seconds a frame; without settings, of DropClick without gaze."""
    shutil.rmtree(folder := scratch / "project", ignore_errors=True)
    with Project.open(folder, create=True) as project:
        shutil.copy(OUT / name / project.labeller.name, folder)
        entries = [project.entry(project.add(load_frame(each), name)[0]) for each in images]
        fixated, started = (
            dict(zip(entries, simulated(images, tracker), strict=True)),
            time.perf_counter(),
        )
        if settings:
            label_fixations(project, fixated, settings, WeightSettings(), LabelSettings())
        else:
            label(project, WeightSettings(), LabelSettings())
        took = (time.perf_counter() - started) / len(images)
        found = [[each.mask for each in project.read(entry.id)[1].kept] for entry in entries]
    truth = [[each.mask for each in image.objects] for image in images]
    return {**gaze_measures(list(zip(truth, found, strict=True))), "seconds": took}


def _one_set(name, scratch, axes):
    taught_project(name)
    images, five = read_labels(DATA / SETS[name][1]).images, five_frames(name).images
    areas = [
        rle.area(each.mask) * (WIDTH / image.shape[1]) ** 2
        for image in five
        for each in image.objects
    ]
    paper = GazeSettings("superpixels", object_size=float(np.median(areas)))
    curve = [run(name, images, scratch, replace(paper, radius=each), "glasses") for each in RADII]
    for key, style in (("Dice", ".-"), ("Dice per object", "x--")):
        axes.plot(RADII, [each[key] for each in curve], style, label=key)
    axes.set(
        title=f"{name}, simulated glasses", xlabel="radius, in a frame 960 wide", ylim=(0, None)
    )
    axes.legend()

    # The paper takes the radius that is best on the frames that it measures, which favours it.
    best = int(np.argmax([each["Dice"] for each in curve]))
    paper = replace(paper, radius=RADII[best])
    rows = {"superpixels, glasses": curve[best]}
    rows["superpixels, screen"] = run(name, images, scratch, paper, "screen")
    for each in ("full-frame", "centre", "saliency"):
        rows[f"superpixels, {each}"] = run(
            name, images, scratch, replace(paper, attention=each), "screen"
        )
    rows["DropClick without gaze"] = run(name, images, scratch, None, "screen")
    for tracker in SHIFTS:
        rows[f"gaze as clicks, {tracker}"] = run(name, images, scratch, GazeSettings(), tracker)
    print_table(
        f"{name}, with simulated gaze; radius {RADII[best]}.",
        ["method", *curve[0]],
        [
            [title, *(f"{v:.0f}" if k == "shift" else f"{v:.3f}" for k, v in row.items())]
            for title, row in rows.items()
        ],
    )


def gaze():
    """On the frames, and with the labellers, of the DropClick benchmarks."""
    figure = Figure((9, 3.2), layout="constrained")
    with TemporaryDirectory() as scratch:
        for name, axes in zip(SETS, figure.subplots(1, 2), strict=True):
            _one_set(name, Path(scratch), axes)
    figure.savefig(OUT / "gaze.png")
