"""The shipped models on photos that they were not trained on, in each precision."""

from dataclasses import replace
from itertools import product

import cv2
import numpy as np
from support.accuracy import MATCH_IOU, box_scores, largest_only, mask_scores

from benchmarks.measures import DATA, print_table
from vine_seg_ros.datasets.formats.reading import read_labels
from vine_seg_ros.geometry.crops import CROP_SIZE
from vine_seg_ros.perception.pipeline import Pipeline
from vine_seg_ros.perception.settings import DetectionSettings, ModelSettings
from vine_seg_ros.training.assess import LOWEST_SCORE, assess_detector

RUNTIMES = (("onnxruntime", "fp32"), ("onnxruntime", "int8"), ("openvino", "int8"))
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


def _pipelines(model):
    for runtime, precision in RUNTIMES:
        yield Pipeline(ModelSettings(runtime=runtime, precision=precision, model=str(model or "")))


def _figures(*values):
    return ["" if each is None else f"{each:.3f}" for each in values]


def accuracy(model=None):
    """Of a model folder, or the shipped one."""
    _unseen_sites(model)
    _close_ups(model)
    _masks(model)


def _unseen_sites(model):
    labels, rows = read_labels(DATA / "vineyards" / "val.json"), []
    for number, pipeline in enumerate(_pipelines(model)):
        for name, scores in box_scores(pipeline, labels).items():
            sites = scores.folders if number == 0 else {}
            for site, each in (*sites.items(), ("mean of the sites", scores.mean)):
                figures = _figures(each.ap50, each.recall, each.precision, each.on_other_class)
                rows.append([pipeline.runtime, name, site, getattr(each, "objects", ""), *figures])
    print_table(
        f"Unseen vineyards; recall and precision at IoU {MATCH_IOU} and the default threshold.",
        [
            "runtime",
            "class",
            "site",
            "objects",
            "AP50",
            "recall",
            "precision",
            "on other class",
        ],
        rows,
    )


def _close_ups(model):
    """On trunk_boxes' validation photos as they are, and mirrored and shifted by a few pixels."""
    labels, rows = read_labels(DATA / "trunk_boxes" / "images" / "val"), []
    for pipeline in _pipelines(model):
        pipeline.detection = DetectionSettings(confidence=LOWEST_SCORE)
        detect, scores = pipeline.detect, []
        for view in VIEWS:
            pipeline.detect = _viewed(detect, *view)
            scores.append(assess_detector(pipeline, [labels]).scores)
        ap50 = [each["box_ap50"] for each in scores]
        figures = (ap50[0], scores[0]["box_ap50_95"], np.mean(ap50), min(ap50), max(ap50))
        rows.append([pipeline.runtime, *_figures(*figures)])
    header = ["runtime", "AP50", "AP50:95", f"mean AP50 of {len(VIEWS)} views", "lowest", "highest"]
    print_table(f"trunk_boxes, {len(labels.images)} photos.", header, rows)


def _masks(model):
    """The first row, float32 on whole crops, shows what INT8 and narrow crops cost."""
    orchard = largest_only(read_labels(DATA / "orchard"))
    young = [read_labels(DATA / "new_vineyard" / f"camera_{each}.json") for each in "ab"]
    whole = next(_pipelines(model))
    whole.manifest, rows = replace(whole.manifest, crop_widths=(CROP_SIZE,)), []
    for pipeline in (whole, *_pipelines(model)):
        ious, widths = mask_scores(pipeline, orchard)
        vines = np.concatenate([mask_scores(pipeline, each)[0] for each in young])
        errors = f"{widths.mean() - 1:+.1%}", f"{np.abs(widths - 1).mean():.1%}"
        crops = "whole" if pipeline is whole else "narrow"
        rows.append([pipeline.runtime, crops, *_figures(vines.mean(), ious.mean()), *errors])
    print_table(
        f"Masks from true boxes, of {len(vines)} young vines and {len(ious)} apple trees.",
        ["runtime", "crops", "IoU, vines", "IoU, orchard", "mean width error", "mean absolute"],
        rows,
    )
