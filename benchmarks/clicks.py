"""How long the labeller makes a person wait, beside stock SAM 2.1."""

from collections import defaultdict
from contextlib import nullcontext
from unittest.mock import patch

import numpy as np
import torch

from benchmarks import sam
from benchmarks.dropclick import SETS, clicks_on, taught_project
from benchmarks.measures import DATA, print_table, seconds
from vine_seg_ros.datasets.formats.reading import read_labels
from vine_seg_ros.datasets.image_files import load_frame
from vine_seg_ros.labelling.dropclick.metadata import LabellerMetadata
from vine_seg_ros.labelling.dropclick.model import DropClickModel
from vine_seg_ros.labelling.dropclick.predictor import FramePredictor
from vine_seg_ros.labelling.dropclick.settings import LabelSettings
from vine_seg_ros.labelling.dropclick.weights import local_weights

OBJECTS = 10


def _stock(stock, image, clicks):
    opened = []
    encoding = seconds(lambda: opened.append(stock.open(image)))
    prompts = [seconds(opened[0], each) for each in clicks]
    return encoding + sum(prompts), np.median(prompts)


def _ours(model, image, clicks):
    """All clicks and the proposals at once; then, on the frame opened anew, click by click."""
    prompts, threshold = [(each,) for each in clicks], LabelSettings().threshold
    whole = seconds(lambda: FramePredictor(model, image).predict(prompts, threshold))
    frame = FramePredictor(model, image)
    frame.predict([], threshold)
    further = [seconds(frame.predict, prompts[: n + 1], threshold) for n in range(len(prompts))]
    return whole, np.median(further)


def clicks():
    """Time clicks on the plants' test frames that have ten objects or more."""
    taught = taught_project("plants").labeller
    model = DropClickModel.load(local_weights("tiny"), LabellerMetadata.read(taught), taught)
    stock = sam.Stock()
    runs = {
        "stock SAM 2.1 tiny": (_stock, stock, nullcontext),
        "ours": (_ours, model, nullcontext),
        "stock, in bfloat16": (_stock, stock, lambda: torch.autocast("cpu", torch.bfloat16)),
        "ours, in float32": (
            _ours,
            model,
            lambda: patch("vine_seg_ros.training.device.has_any", return_value=False),
        ),
    }
    times = defaultdict(list)
    for image in read_labels(DATA / SETS["plants"][1]).images:
        if len(image.objects) >= OBJECTS:
            for name, (run, subject, context) in runs.items():
                with context():
                    times[name].append(
                        run(subject, load_frame(image).image, clicks_on(image)[:OBJECTS])
                    )
    rows = [
        [name, *(round(ms) for ms in np.median(each, 0) * 1000)] for name, each in times.items()
    ]
    header = ["", f"a frame with {OBJECTS} clicks", "a further click"]
    print_table(f"Median milliseconds over {len(times['ours'])} frames.", header, rows)
