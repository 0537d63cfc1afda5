"""Trains the shipped models from the data sets. The same command again resumes it.

It takes about two hours of one core. models/README.md has the command and describes the data.
"""

import argparse
import logging
from dataclasses import replace
from functools import cache
from pathlib import Path

from vine_seg_ros.cli.progress import showing_progress
from vine_seg_ros.datasets.formats.coco import write_coco
from vine_seg_ros.datasets.formats.reading import read_labels
from vine_seg_ros.datasets.image_files import load_frame
from vine_seg_ros.datasets.render_stills import render_stills
from vine_seg_ros.geometry.crops import square_of
from vine_seg_ros.labelling.dropclick.weights import fetch_weights
from vine_seg_ros.labelling.pseudo_labels.pseudo_label import with_masks
from vine_seg_ros.labelling.pseudo_labels.teachers import stock_sam
from vine_seg_ros.perception.runtimes.model_folder import NETWORKS, ModelFolder
from vine_seg_ros.training.data.splits import without
from vine_seg_ros.training.settings import TrainSettings
from vine_seg_ros.training.train import train_on

ROOT = Path(__file__).resolve().parents[1]
SETTINGS = {
    "detector": TrainSettings(4500, 12, augment="pasted", default_class=("trunk",)),
    "segmenter": TrainSettings(5000, 32),
}
CONFIDENCE = 0.3
STILLS = 400
# Pixels along a box's longer side. SAM is slow, and small objects teach the segmenter little.
SMALLEST_MASKED = {"vineyards": {"trunk": 120, "post": 240}, "boxes": {"trunk": 220}}


class Sources:
    """The data sets, and what is made from them and kept in `work`."""

    def __init__(self, data, negatives, work):
        self.work = work
        self.vineyards = read_labels(data / "vineyards" / "train.json")
        self.boxes = without(read_labels(data / "trunk_boxes"), ())
        self.crops = read_labels(data / "trunk_crops")
        self.people = [read_labels(negatives)] if negatives else []
        self.negatives = [
            replace(each, images=tuple(replace(image, objects=()) for image in each.images))
            for each in self.people
        ]

    def stills(self):
        """Rendered images, four in ten of them along a row."""
        if not (self.work / "stills" / "instances.json").exists():
            render_stills(self.work / "stills", STILLS, (480, 640), seed=0, posts=True)
        return read_labels(self.work / "stills")

    def masked(self, name):
        """The larger objects of `vineyards` or `boxes`, with masks by SAM."""
        source, path = getattr(self, name), self.work / f"{name}-masks.json"
        if not path.exists():
            with write_coco(path, source.categories, "rebuild_models") as writer:
                for image in source.images:
                    writer.add(with_sam_masks(image, source.categories, SMALLEST_MASKED[name]))
        made = zip(source.images, read_labels(path).images, strict=True)
        return replace(source, images=tuple(replace(a, objects=b.objects) for a, b in made))

    def of(self, network):
        """What a network trains on, each source as often as its share; and what is pasted."""
        trunks, posts = (only(self.masked("vineyards"), name) for name in ("trunk", "post"))
        close_ups, stills = self.masked("boxes"), self.stills()
        if network == "segmenter":
            return [self.crops] * 3 + [trunks] * 4 + [close_ups] * 2 + [posts, stills], []
        labelled = [self.vineyards] * 12 + [self.boxes] * 4 + [stills] + self.negatives
        return labelled, [self.masked("vineyards")] * 6 + self.people


def only(source, name):
    """The source with the objects of one class."""
    images = (
        replace(
            image, objects=tuple(o for o in image.objects if source.categories[o.category] == name)
        )
        for image in source.images
    )
    return replace(source, images=tuple(images))


@cache
def sam():
    return stock_sam(fetch_weights("large"))


def with_sam_masks(image, names, smallest):
    wanted = tuple(
        each
        for each, box in zip(image.objects, image.boxes, strict=True)
        if not each.crowd and square_of(box)[2] >= smallest[names[each.category]]
    )
    return replace(image, objects=with_masks(sam(), load_frame(image).image, wanted)[0])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="the model folder to write")
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared" / "data")
    parser.add_argument(
        "--negatives", type=Path, help="COCO photos without vines, and masks of people"
    )
    parser.add_argument("--work", type=Path, default=ROOT / "out" / "rebuild", help="for masks")
    parser.add_argument("--start-from", default="imagenet", help="the detector's first weights")
    parser.add_argument("--only", choices=NETWORKS)
    parser.add_argument(
        "--hold-out", nargs="+", default=(), help="scenes or file patterns to score on, with --only"
    )
    arguments = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    sources = Sources(arguments.data, arguments.negatives, arguments.work)
    detector = SETTINGS["detector"]
    recipes = SETTINGS | {"detector": replace(detector, start_from=arguments.start_from)}
    for network in [arguments.only] if arguments.only else NETWORKS:
        settings = replace(recipes[network], hold_out=tuple(arguments.hold_out))
        trained_on, pasted = sources.of(network)
        with showing_progress(network) as progress:
            print(train_on(arguments.out, network, trained_on, settings, progress, pasted=pasted))
    replace(ModelFolder.open(arguments.out).manifest, confidence=CONFIDENCE).write(arguments.out)


if __name__ == "__main__":
    main()
