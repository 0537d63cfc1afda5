"""The detector's AP50 in each precision, and how much of that figure is chance."""

from dataclasses import replace
from itertools import product
from pathlib import Path

import cv2
import numpy as np

from benchmarks.measures import print_table
from vine_seg_ros.labels.formats import read_labels
from vine_seg_ros.perception.pipeline import Pipeline
from vine_seg_ros.perception.settings import DetectionSettings, ModelSettings
from vine_seg_ros.workflows.assess import LOWEST_SCORE, assess_detector

PHOTOS = Path(__file__).parents[2] / "shared" / "data" / "trunk_boxes" / "images" / "val"
VIEWS = list(product((False, True), (0, 2, 4, 6)))  # mirrored; pixels of shift. The first is plain.


def _viewed(detect, mirrored, shift):
    """`detect` on a moved image, with its boxes moved back."""

    def moved(image):
        height, width = image.shape[:2]
        matrix = np.float32(
            [[-1, 0, width - 1 - shift] if mirrored else [1, 0, -shift], [0, 1, -shift]]
        )
        found = detect(
            cv2.warpAffine(image, matrix, (width, height), borderMode=cv2.BORDER_REPLICATE)
        )
        boxes = found.boxes + shift
        if mirrored:
            boxes[:, [0, 2]] = width - boxes[:, [2, 0]]
        return replace(found, boxes=boxes)

    return moved


def accuracy():
    """On the validation photos as they are, and mirrored and shifted by a few pixels."""
    labels, rows = read_labels(PHOTOS), []
    for runtime, precision in (
        ("onnxruntime", "fp32"),
        ("onnxruntime", "int8"),
        ("openvino", "int8"),
    ):
        settings = ModelSettings(runtime=runtime, precision=precision)
        pipeline = Pipeline(settings, DetectionSettings(confidence=LOWEST_SCORE))
        detect, scores = pipeline.detect, []
        for view in VIEWS:
            pipeline.detect = _viewed(detect, *view)
            scores.append(assess_detector(pipeline, [labels]).scores)
        ap50 = [each["box_ap50"] for each in scores]
        figures = (ap50[0], scores[0]["box_ap50_95"], np.mean(ap50), min(ap50), max(ap50))
        rows.append([pipeline.runtime, *(f"{each:.3f}" for each in figures)])
    header = ["runtime", "AP50", "AP50:95", f"mean AP50 of {len(VIEWS)} views", "lowest", "highest"]
    print_table(f"{len(labels.images)} photos.", header, rows)
