"""How long the page makes a person wait, in headless Chromium on the same two cores."""

import shutil
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from support.page import Person, chromium, serving

from benchmarks.dropclick import SETS, clicks_on, taught_project
from benchmarks.measures import DATA, print_table, seconds
from benchmarks.store import filled
from vine_seg_ros.datasets.formats.reading import read_labels
from vine_seg_ros.datasets.image_files import load_frame
from vine_seg_ros.datasets.project.project import Project
from vine_seg_ros.labelling.dropclick.metadata import LabellerMetadata
from vine_seg_ros.labelling.dropclick.model import DropClickModel
from vine_seg_ros.labelling.dropclick.predictor import FramePredictor
from vine_seg_ros.labelling.dropclick.settings import LabelSettings
from vine_seg_ros.labelling.dropclick.weights import local_weights

FRAMES, ROUNDS, PAUSE = 6, 7, 0.3
# From the button's release until the canvas has been drawn with the answer.
STOPWATCH = """import("./outbox.js").then(({ outbox }) => {
  window.waits = [];
  addEventListener("pointerup", (event) => (window.released = event.timeStamp), true);
  outbox.addEventListener("frame", ({ detail }) => {
    if (detail.edit.action === "add") waits.push(performance.now() - released);
  });
})"""


def _clicks(browser, scratch, name):
    folder = shutil.copytree(taught_project(name).folder, scratch / name)
    images, threshold = read_labels(DATA / SETS[name][1]).images[:FRAMES], LabelSettings().threshold
    with Project.open(folder) as project:
        frames = [project.add(load_frame(each), "measured")[0] for each in images]
        model = DropClickModel.load(
            local_weights("tiny"), LabellerMetadata.read(project.labeller), project.labeller
        )
    alone, waits = [], []
    with serving(folder) as address:
        for number, image in zip(frames, images, strict=True):
            person = Person(browser, f"{address}#{number}").ready()
            person.page.evaluate(STOPWATCH)
            time.sleep(3)  # the next frames are being prefetched
            frame, prompts = FramePredictor(model, load_frame(image).image), []
            frame.predict([], threshold)
            for x, y, kind in clicks_on(image):
                prompts.append(((x, y, kind),))
                time.sleep(PAUSE)
                alone.append(seconds(frame.predict, prompts, threshold) * 1000)
                for _ in range(2):  # the first click on a proposal only selects it
                    if len(person.page.evaluate("waits")) < len(prompts):
                        person.click(x - 0.5, y - 0.5)
                        time.sleep(PAUSE)
            waits += person.page.evaluate("waits")
            person.context.close()
    model_ms, page_ms = np.median(alone), np.median(waits)
    return [name, len(waits), model_ms, page_ms, 1.3 * model_ms + 1000 / 60]


def _opening(browser, scratch):
    folders = {size: filled(scratch / str(size), size, "proposed") for size in (100, 10_000)}
    times = {size: [] for size in folders}
    with serving(folders[100]) as small, serving(folders[10_000]) as large:
        for _ in range(ROUNDS + 1):  # the first waits for the model
            for size, address in zip(folders, (small, large), strict=True):
                person = Person(browser, address).ready()
                times[size].append(person.page.evaluate("performance.now()"))
                person.context.close()
                time.sleep(2)
    return [[size, np.median(each[1:])] for size, each in times.items()]


def page():
    """A click until its mask is drawn, and a new tab until its first frame is."""
    with TemporaryDirectory() as scratch, chromium() as browser:
        rows = [_clicks(browser, Path(scratch), name) for name in SETS]
        header = ["frames", "clicks", "the model alone", "the page", "1.3 × the model + 1/60 s"]
        print_table("Median milliseconds for a click.", header, rows)
        print_table("Median milliseconds.", ["frames", "opening"], _opening(browser, Path(scratch)))
