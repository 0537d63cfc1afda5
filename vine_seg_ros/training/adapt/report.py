"""The report of `adapt`: the old and the new model's scores on the held-out frames."""

from pathlib import Path

import numpy as np

from vine_seg_ros.core.images import write_image
from vine_seg_ros.datasets.image_files import load_frame
from vine_seg_ros.datasets.labels import LabelSet
from vine_seg_ros.evaluation.pipeline_scores import score_pipeline
from vine_seg_ros.evaluation.views import original_views
from vine_seg_ros.frames.drawing import draw_instances
from vine_seg_ros.perception.pipeline import Pipeline

PICTURES, WIDTH = 12, 640
NOTICEABLE = 0.01  # a smaller change of a score counts as none


def write_report(
    folder: Path, old: Path, new: Path, held_out: LabelSet, reviewed: int, proposed: int
) -> str:
    """Write `report.md` with its pictures, and return its text without them."""
    pipelines = Pipeline.load(old), Pipeline.load(new)
    results = [
        score_pipeline(each, original_views(held_out.images), held_out.categories)
        for each in pipelines
    ]
    before, after = ({**boxes.rates(), "mask IoU": mask_iou} for boxes, mask_iou in results)
    objects = sum(len(each.objects) for each in held_out.images)
    lines = [
        f"Trained on {reviewed} reviewed frames and {proposed} with confident proposals.",
        f"Measured on {len(held_out.images)} other reviewed frames with {objects} "
        f"objects, on {pipelines[1].runtime}.",
        "",
        "| | before | after |",
        "| --- | --- | --- |",
        *(f"| {name} | {before[name]:.2f} | {after[name]:.2f} |" for name in before),
        f"| threshold | {' | '.join(f'{each.detector.confidence:.2f}' for each in pipelines)} |",
        "",
        verdict(before, after),
    ]
    pictures = ["", "Each row shows the labels, the old model and the new one.", ""]
    for number, labelled in enumerate(held_out.images[:: len(held_out.images) // PICTURES + 1]):
        image = load_frame(labelled).image
        panels = labelled.instances(held_out.categories), *(each(image) for each in pipelines)
        row = np.hstack([draw_instances(image, each, WIDTH) for each in panels])
        write_image(folder / f"held-out-{number}.jpg", row)
        pictures.append(f"![](held-out-{number}.jpg)")
    (folder / "report.md").write_text("\n".join(["# Adaptation", "", *lines, *pictures, ""]))
    return "\n".join(lines)


def verdict(before: dict[str, float], after: dict[str, float]) -> str:
    """Say whether the new model is better: F1 or mask IoU must rise, and neither may fall."""
    gains = [after[name] - before[name] for name in ("F1", "mask IoU")]
    if max(gains) > NOTICEABLE and min(gains) >= -NOTICEABLE:
        return "The new model is better on these frames."
    if max(gains) > NOTICEABLE:
        gained, lost = ("boxes", "masks") if gains[0] > gains[1] else ("masks", "boxes")
        return f"The new model is not clearly better: its {gained} gained, but its {lost} lost."
    return "The new model is no better on these frames. Keep the old one, or review more frames."
