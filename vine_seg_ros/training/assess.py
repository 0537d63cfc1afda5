"""Scores one network of a model folder, through the same code that runs on the robot."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from vine_seg_ros.core.arrays import Image
from vine_seg_ros.datasets.image_files import load_frame
from vine_seg_ros.datasets.labels import LabelledImage, LabelledObject, LabelSet
from vine_seg_ros.evaluation.evaluate import evaluate
from vine_seg_ros.evaluation.pipeline_scores import segment_true_boxes
from vine_seg_ros.frames.drawing import contact_sheet, draw_instances
from vine_seg_ros.frames.instances import Instances
from vine_seg_ros.geometry.crops import CROP_SIZE
from vine_seg_ros.perception.pipeline import Pipeline
from vine_seg_ros.perception.settings import DetectionSettings, ModelSettings
from vine_seg_ros.training.data.segmenter import examples_of

LOWEST_SCORE = 0.01  # average precision needs the low-scoring boxes too


@dataclass(frozen=True, eq=False)
class Assessment:
    """A network's scores, the main one first, and a contact sheet of its predictions."""

    scores: dict[str, float]
    sheet: Image


def assess(folder: Path, name: str, sources: Sequence[LabelSet], precision: str) -> Assessment:
    """Score the folder's `detector` or `segmenter` on ONNX Runtime, which training always has."""
    settings = ModelSettings(model=str(folder), runtime="onnxruntime", precision=precision)
    pipeline = Pipeline(settings)
    pipeline.detection = DetectionSettings(LOWEST_SCORE, classes=pipeline.detector.classes)
    return (assess_detector if name == "detector" else _assess_segmenter)(pipeline, sources)


def assess_detector(pipeline: Pipeline, sources: Sequence[LabelSet]) -> Assessment:
    """The box AP over all sources together, as `evaluate` computes it."""
    listed = (name for each in sources for name in each.categories.values())
    names = list(dict.fromkeys(map(str.casefold, (*pipeline.detector.classes, *listed))))
    true: list[LabelledImage] = []
    predicted, pictures = [], []
    picture_step = max(sum(len(source.images) for source in sources) // 20, 1)
    for source in sources:
        numbers = {key: names.index(name.casefold()) for key, name in source.categories.items()}
        for labelled in source.images:
            image = load_frame(labelled).image
            found = pipeline.detect(image)
            if len(true) % picture_step == 0:
                confident = found.take(
                    np.flatnonzero(found.scores >= pipeline.detector.confidence).tolist()
                )
                pictures.append(draw_instances(image, confident, 640))
            objects = (
                replace(each, category=numbers[each.category], mask=None)
                for each in labelled.objects
            )
            true.append(replace(labelled, name=str(len(true)), objects=tuple(objects)))
            rows = zip(found.boxes.tolist(), found.classes, found.scores.tolist(), strict=True)
            detections = (
                LabelledObject(tuple(box), names.index(kind.casefold()), score)
                for box, kind, score in rows
            )
            # A source that does not label a class cannot say that a box of it is wrong.
            judged = (
                each for each in detections if not numbers or each.category in numbers.values()
            )
            predicted.append(replace(true[-1], objects=tuple(judged)))
    scores = {}
    if not all(each.crowd for image in true for each in image.objects):
        scores = evaluate(
            *(LabelSet(tuple(images), dict(enumerate(names))) for images in (predicted, true))
        )
    kept = {key: scores[key] for key in ("box_ap50", "box_ap50_95", "images") if scores}
    return Assessment(kept, contact_sheet(pictures[:20], 384, 5))


def _assess_segmenter(pipeline: Pipeline, sources: Sequence[LabelSet]) -> Assessment:
    """The true-box mask IoU, on each object's square crop."""
    whole_crop = Instances.of_boxes(
        (CROP_SIZE, CROP_SIZE), np.array([[0, 0, CROP_SIZE, CROP_SIZE]])
    )
    ious: list[float] = []
    pictures: list[Image] = []
    for source in sources:
        for example in examples_of(source):
            crop, mask = example.crop()
            true = replace(whole_crop, patches=(mask > 127,))
            found, (iou,) = segment_true_boxes(pipeline, crop, true)
            ious.append(iou)
            if len(pictures) < 96:  # each is captioned with its IoU
                pictures.append(draw_instances(crop, replace(found, scores=np.array([iou]))))
    scores = {"true_box_mask_iou": float(np.mean(ious)), "crops": len(ious)} if ious else {}
    return Assessment(scores, contact_sheet(pictures, CROP_SIZE, 12))
