"""Which teacher's masks make the better segmenter, on scenes that neither of the two saw."""

import json
from dataclasses import replace

import numpy as np

from benchmarks.measures import DATA, OUT, print_table
from vine_seg_ros.dropclick.weights import fetch_weights
from vine_seg_ros.labels.formats import read_labels
from vine_seg_ros.labels.pictures import frame_of
from vine_seg_ros.training.data import split
from vine_seg_ros.training.settings import PseudoLabelSettings, TrainSettings
from vine_seg_ros.workflows.pseudo_label import with_masks
from vine_seg_ros.workflows.teachers import Lessons, crop_of, taught
from vine_seg_ros.workflows.train import train_on

FOLDS = (("white_stones", "grey_blur"), ("dark_green", "bright_grass"), ("red_stones",))
METHODS = ("none", "ssl-eln", "dropclick")
STUDENT_STEPS = 400
EVERY = 2  # of trunk_boxes' training photos


def _generated(method, crops, folder):
    boxes = read_labels(DATA / "trunk_boxes")
    images = [each for each in boxes.images if each.split == "train"][::EVERY]
    unlabelled = [crop_of(frame_of(each).image, box)[0] for each in images for box in each.boxes]
    lessons = Lessons(crops, unlabelled, folder, lambda *_: None)
    teacher = taught(lessons, PseudoLabelSettings(method), lambda: fetch_weights("tiny"))
    made = (with_masks(teacher, frame_of(each).image, each.objects)[0] for each in images)
    return replace(
        boxes, images=tuple(replace(i, objects=o) for i, o in zip(images, made, strict=True))
    )


def scores_of(method, fold):
    """The student's scores on the fold. Results are kept in out/, and used again."""
    folder = OUT / "teachers" / f"{method}-{fold[0]}"
    if not (result := folder / "scores.json").exists():
        sources = [read_labels(DATA / "trunk_crops")]
        if method != "none":
            sources.append(_generated(method, split(sources, fold).train[0], folder))
        settings = TrainSettings(STUDENT_STEPS, hold_out=fold)
        result.write_text(json.dumps(train_on(folder / "model", "segmenter", sources, settings)))
    return json.loads(result.read_text())


def teachers():
    """The student trains on the other folds' crops and, in equal shares, on the generated masks."""
    rows = []
    for method in METHODS:
        scores = [scores_of(method, fold) for fold in FOLDS]
        ious, counts = ([each[key] for each in scores] for key in ("mask_iou", "crops"))
        rows.append(
            [method, *(f"{each:.3f}" for each in (*ious, np.average(ious, weights=counts)))]
        )
    print_table("Mean IoU per crop.", ["teacher", *map(", ".join, FOLDS), "all crops"], rows)
