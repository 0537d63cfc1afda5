"""Which teacher's masks make the better segmenter, on scenes that neither of the two saw."""

import json
import pickle
from dataclasses import replace

import numpy as np

from benchmarks.measures import DATA, OUT, print_table
from vine_seg_ros.datasets.formats.reading import read_labels
from vine_seg_ros.datasets.image_files import load_frame
from vine_seg_ros.geometry.crops import square_crop
from vine_seg_ros.labelling.dropclick.weights import fetch_weights
from vine_seg_ros.labelling.pseudo_labels.pseudo_label import with_masks
from vine_seg_ros.labelling.pseudo_labels.teachers import TeacherData, train_teacher
from vine_seg_ros.training.data.splits import split
from vine_seg_ros.training.settings import PseudoLabelSettings, TrainSettings
from vine_seg_ros.training.train import train_on

FOLDS = (("white_stones", "grey_blur"), ("dark_green", "bright_grass"), ("red_stones",))
STEPS = 600  # of the student
METHODS = ("none", "ssl-eln", "dropclick")


def _generated(method, fold):
    """trunk_boxes' training photos, with masks by a teacher that has not seen the fold."""
    folder = OUT / "teachers" / f"{method}-{fold[0]}"
    if not (kept := folder / "masks.pickle").exists():
        crops = split([read_labels(DATA / "trunk_crops")], fold).train[0]
        boxes = read_labels(DATA / "trunk_boxes" / "images" / "train")
        unlabelled = [
            square_crop(load_frame(i).image, box) for i in boxes.images for box in i.boxes
        ]
        data = TeacherData(crops, unlabelled, folder, lambda *_: None)
        teacher = train_teacher(data, PseudoLabelSettings(method), lambda: fetch_weights("tiny"))
        images = tuple(
            replace(each, objects=with_masks(teacher, load_frame(each).image, each.objects)[0])
            for each in boxes.images
        )
        kept.write_bytes(pickle.dumps(replace(boxes, images=images)))
    return pickle.loads(kept.read_bytes())


def scores_of(method, fold):
    """The student's scores on the fold. Results are kept in out/, and used again."""
    folder = OUT / "teachers" / f"{method}-{fold[0]}" / f"student-{STEPS}"
    if not (result := folder / "scores.json").exists():
        sources = [read_labels(DATA / "trunk_crops")]
        if method != "none":
            sources.append(_generated(method, fold))
        settings = TrainSettings(STEPS, hold_out=fold)
        result.write_text(json.dumps(train_on(folder, "segmenter", sources, settings)))
    return json.loads(result.read_text())


def teachers():
    """The student trains on the other folds' crops and, in equal shares, on the generated masks."""
    rows = []
    for method in METHODS:
        scores = [scores_of(method, fold) for fold in FOLDS]
        ious, counts = ([each[key] for each in scores] for key in ("true_box_mask_iou", "crops"))
        figures = (f"{each:.3f}" for each in (*ious, np.average(ious, weights=counts)))
        rows.append([method, *figures])
    print_table("Mean IoU per crop.", ["teacher", *map(", ".join, FOLDS), "all"], rows)
