"""The evaluation of DropClick's paper. What is taught is kept in out/, and used again."""

from collections import defaultdict
from dataclasses import replace
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from benchmarks import sam
from benchmarks.measures import DATA, OUT, print_table, seconds
from benchmarks.metrics.clicks import click_order, clicks_given, outcome
from vine_seg_ros.datasets import rle
from vine_seg_ros.datasets.formats.reading import read_labels
from vine_seg_ros.datasets.image_files import load_frame
from vine_seg_ros.datasets.project.history import FrameLabels
from vine_seg_ros.datasets.project.project import Project
from vine_seg_ros.datasets.prompts import POSITIVE, click_point
from vine_seg_ros.labelling import operations
from vine_seg_ros.labelling.dropclick.predictor import FramePredictor
from vine_seg_ros.labelling.dropclick.settings import LabelSettings, TeachSettings, WeightSettings
from vine_seg_ros.labelling.dropclick.weights import fetch_weights
from vine_seg_ros.labelling.loading import load_labeller
from vine_seg_ros.labelling.teach import teach

SETS = {
    "plants": ("plants/train5.json", "plants/test.json"),
    "trunks": ("new_vineyard/camera_a.json", "new_vineyard/camera_b.json"),
}
MISSING = np.arange(21) / 20


def five_frames(name):
    """The five training frames; of the nine frames of trunks, every other one."""
    labels = read_labels(DATA / SETS[name][0])
    return replace(labels, images=labels.images[:: 2 if len(labels.images) > 5 else 1])


def taught_project(name):
    """A project with the five frames, taught with the default settings."""
    project, labels = Project.open(OUT / name, create=True), five_frames(name)
    for number, title in labels.categories.items():
        project.class_id(title, number)
    for image in labels.images:
        project.edit(
            project.add(load_frame(image), name)[0], FrameLabels(image.objects, "reviewed")
        )
    fetch_weights("tiny")
    if (took := seconds(teach, project, WeightSettings(), TeachSettings())) > 60:
        print(f"Teaching took {took / 60:.1f} minutes.")
    return project


def clicks_on(image):
    """The paper's click on each true object."""
    return [(*click_point(rle.decode(each.mask)).tolist(), POSITIVE) for each in image.objects]


def masks_for(labeller, entry, image, chosen):
    """The clicked objects' masks and the proposals, from the code that `vine-seg label` runs."""
    clicks, empty = clicks_on(image), rle.encode_patch(*operations.EMPTY_PATCH, image.shape)
    given = operations.with_clicks(FrameLabels(), [clicks[each] for each in chosen])
    objects = labeller.label(entry, given, all_clicked=len(chosen) == len(clicks)).objects
    drawn = {each.prompt[0]: each.mask for each in objects if each.state == "clicked"}
    proposals = [each.mask for each in objects if each.state == "proposed"]
    return [drawn.get(clicks[each], empty) for each in chosen], proposals


def _outcomes(labeller, entry, image, rng):
    """One frame at each share of missing clicks."""
    truth, label = [each.mask for each in image.objects], partial(masks_for, labeller, entry, image)
    order = click_order(rng, truth, label([])[1])
    counts = [clicks_given(len(truth), missing) for missing in MISSING]
    results = {count: outcome(truth, order[:count], *label(order[:count])) for count in set(counts)}
    return [results[count] for count in counts]


def _summary(outcomes):
    objects = sum(len(each.ious) for each in outcomes)
    clicks, false = (
        sum(getattr(o, key) for o in outcomes) for key in ("clicks", "false_positives")
    )
    return (
        np.concatenate([each.ious for each in outcomes]).mean(),
        sum(each.false_negatives for each in outcomes) / len(outcomes),
        false / len(outcomes),
        (objects - clicks - false) / objects,
    )


def _peers(name, images):
    stock, tuned = sam.Stock(), sam.tuned(five_frames(name), OUT / f"{name}-tuned-sam.pt")
    ious = defaultdict(list)
    for image in images:
        pixels = load_frame(image).image
        prompt, frame = stock.open(pixels), FramePredictor(tuned, pixels)
        for each, click in zip(image.objects, clicks_on(image), strict=True):
            masks = {"untuned": (prompt(click), 0, 0), "tuned": frame.mask((click,))}
            for title, patch in masks.items():
                ious[title].append(rle.iou(each.mask, rle.encode_patch(*patch, image.shape)))
    return {f"SAM 2.1 tiny, {title}": np.mean(each) for title, each in ious.items()}


def _plot(path, curves, peers):
    figure = Figure((9, 3.2), layout="constrained")
    quality, errors = figure.subplots(1, 2, sharex=True)
    quality.plot(100 * MISSING, curves[:, 0], "k.-", label="DropClick")
    for (title, value), style in zip(peers.items(), (":", "--"), strict=True):
        quality.axhline(value, color="grey", linestyle=style, label=f"{title}, all clicked")
    errors.plot(100 * MISSING, curves[:, 1], ".-", label="false negatives")
    errors.plot(100 * MISSING, curves[:, 2], "x-", label="false positives")
    for axes, label in ((quality, "mean IoU"), (errors, "per image")):
        axes.set(xlabel="clicks missing, %", ylabel=label)
        axes.legend()
    figure.savefig(path)


def _evaluate(name):
    project, images = taught_project(name), read_labels(DATA / SETS[name][1]).images
    labeller, rows = load_labeller(project, WeightSettings(), LabelSettings()), []
    for number, image in enumerate(images):
        entry = project.entry(project.add(load_frame(image), "measured")[0])  # never reviewed
        rows.append(_outcomes(labeller, entry, image, np.random.default_rng(number)))
    curves = np.array([_summary(each) for each in zip(*rows, strict=True)])
    print_table(
        f"{name}: {sum(len(each.objects) for each in images)} objects in {len(images)} images.",
        ["clicks missing", "mean IoU", "false negatives", "false positives", "input saved"],
        [
            [f"{missing:.0%}", f"{iou:.3f}", f"{missed:.2f}", f"{false:.2f}", f"{saved:.1%}"]
            for missing, (iou, missed, false, saved) in zip(MISSING, curves, strict=True)
        ],
    )
    peers = _peers(name, images)
    print_table("All clicked.", ["peer", "mean IoU"], [[k, f"{v:.3f}"] for k, v in peers.items()])
    _plot(OUT / f"{name}.png", curves, peers)


def plants():
    """Taught on five images of a carrot field."""
    _evaluate("plants")


def trunks():
    """Taught on one camera in a young vineyard, and measured on another."""
    _evaluate("trunks")
