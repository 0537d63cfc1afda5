"""DropClick's downstream test: what its labels are worth to our own two networks."""

import json
from dataclasses import replace

import numpy as np

from benchmarks.dropclick import masks_for, taught_project
from benchmarks.measures import DATA, OUT, print_table
from benchmarks.metrics.clicks import FOUND, click_order, clicks_given
from vine_seg_ros.datasets import rle
from vine_seg_ros.datasets.formats.reading import read_labels
from vine_seg_ros.datasets.image_files import load_frame
from vine_seg_ros.datasets.labels import masked, objects_of
from vine_seg_ros.evaluation.evaluate import evaluate
from vine_seg_ros.evaluation.matching import match_masks
from vine_seg_ros.labelling.dropclick.settings import LabelSettings, WeightSettings
from vine_seg_ros.labelling.loading import load_labeller
from vine_seg_ros.perception.pipeline import Pipeline
from vine_seg_ros.perception.settings import DetectionSettings, ModelSettings
from vine_seg_ros.training.assess import LOWEST_SCORE
from vine_seg_ros.training.settings import TrainSettings
from vine_seg_ros.training.train import train_on

STEPS = {"detector": 500, "segmenter": 200}
RUNS = ("five", "all-clicks", "half-clicks", "true")


def _pseudo_labelled(images, missing):
    """As in the paper, the simulated user clicks, and then deletes the false proposals."""
    project = taught_project("plants")
    labeller = load_labeller(project, WeightSettings(), LabelSettings())
    for number, image in enumerate(images):
        entry = project.entry(project.add(load_frame(image), "pool")[0])  # never reviewed
        truth, rng = [each.mask for each in image.objects], np.random.default_rng(number)
        order = click_order(rng, truth, masks_for(labeller, entry, image, [])[1])
        count = clicks_given(len(truth), missing)
        masks, proposals = masks_for(labeller, entry, image, order[:count])
        indices, ious = match_masks(proposals, [truth[each] for each in order[count:]])
        masks += [proposals[index] for index in indices[ious >= FOUND]]
        made = (masked(rle.decode_patch(each), image.shape) for each in masks if rle.area(each))
        yield replace(image, objects=tuple(replace(image.objects[0], **each) for each in made))


def scores_of(run):
    """On test.json. Results are kept in out/, and used again."""
    folder = OUT / "downstream" / run
    if not (result := folder / "scores.json").exists():
        five, pool, test = (
            read_labels(DATA / "plants" / f"{name}.json") for name in ("train5", "pool", "test")
        )
        more = {"five": (), "true": pool.images}.get(run)
        if more is None:
            more = _pseudo_labelled(pool.images, 0.5 if run == "half-clicks" else 0)
        source = replace(five, images=(*five.images, *more))
        for name, steps in STEPS.items():
            train_on(folder, name, [source], TrainSettings(steps, start_from="shipped"))
        settings = ModelSettings(model=str(folder), precision="fp32")
        pipeline = Pipeline(settings, DetectionSettings(confidence=LOWEST_SCORE))
        ids = {name: number for number, name in test.categories.items()}
        found = (
            replace(each, objects=objects_of(pipeline(load_frame(each).image), ids))
            for each in test.images
        )
        result.write_text(json.dumps(evaluate(replace(test, images=tuple(found)), test)))
    return json.loads(result.read_text())


def downstream():
    """Trained on five images alone, and with twenty more that are labelled in three ways."""
    keys = ("mask_ap50", "box_ap50")
    rows = [[run, *(f"{scores_of(run)[key]:.3f}" for key in keys)] for run in RUNS]
    print_table("plants, test.json.", ["labels", "mask AP50", "box AP50"], rows)
