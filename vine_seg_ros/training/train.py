"""`vine-seg train`: from labels to a whole model folder."""

import logging
import shutil
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from vine_seg_ros.core.arrays import Array
from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.core.images import write_image
from vine_seg_ros.core.progress import Progress, silent
from vine_seg_ros.datasets.formats.reading import read_labels
from vine_seg_ros.datasets.labels import LabelSet
from vine_seg_ros.geometry.crops import square_crop
from vine_seg_ros.networks.detector import Detector
from vine_seg_ros.networks.stock import Stock
from vine_seg_ros.perception.runtimes.model_folder import NETWORKS, SUFFIXES, ModelFolder, file_of
from vine_seg_ros.simulation.renderer import render
from vine_seg_ros.simulation.viewpoints import robot_camera
from vine_seg_ros.simulation.vineyard import Vineyard
from vine_seg_ros.training.assess import assess
from vine_seg_ros.training.curves import write_curves
from vine_seg_ros.training.data.detector import INPUT_SIZE
from vine_seg_ros.training.data.splits import distinct, split, without
from vine_seg_ros.training.export.graphs import export
from vine_seg_ros.training.export.quantise import quantise
from vine_seg_ros.training.fitting import Trained, train_network
from vine_seg_ros.training.settings import UNTRAINED, TrainSettings

log = logging.getLogger(__name__)
INT8_MAY_COST = 0.01  # of AP50 or IoU
SAMPLE_SIZE = 200  # training images from each source, on which INT8 is judged
CALIBRATION_BATCHES, CALIBRATION_BATCH_SIZE = 16, 4


def train_into(
    out: Path,
    name: str,
    labels: Sequence[Path],
    settings: TrainSettings,
    progress: Progress = silent,
    pasted: Sequence[Path] = (),
) -> dict[str, float]:
    """Train one network into `out`, and return its scores on what was held out, if anything.

    The other network stays as it is in `out`, or else comes from the model that training starts
    from or the shipped one, so the folder always runs.
    """
    if pasted and (name, settings.augment) != ("detector", "pasted"):
        raise VineSegError("--paste-from is for the detector, with --augment pasted")
    read = cache(read_labels)
    sources, objects = ([read(path) for path in paths] for paths in (labels, pasted))
    return train_on(out, name, sources, settings, progress, pasted=objects)


def train_on(
    out: Path,
    name: str,
    sources: Sequence[LabelSet],
    settings: TrainSettings,
    progress: Progress = silent,
    stock: str = "",
    pasted: Sequence[LabelSet] = (),
) -> dict[str, float]:
    """The same for labels that have been read. `stock` names another segmenter's architecture."""
    checkpoint = out / "training" / f"{name}.checkpoint.pt"
    base = _base_model(out, name, checkpoint, settings)
    data = split(sources, settings.hold_out)
    trained = train_network(
        name,
        data.train,
        settings,
        checkpoint,
        lambda step, steps, loss: progress(step, steps, f"loss {loss:.3f}"),
        stock,
        [without(each, settings.hold_out) for each in pasted],
    )
    write_curves(out / "training" / f"{name}-curves", trained.history)

    log.info("Exporting the %s", name)
    sample = [
        replace(each, images=each.images[:: -(-len(each.images) // SAMPLE_SIZE)])
        for each in distinct(data.train)
    ]
    with TemporaryDirectory(prefix=".export", dir=out) as scratch:
        staged = Path(scratch)
        _stage(staged, trained, base, sample, settings.default_class)
        result = assess(staged, name, data.held_out or sample, "fp32")
        for path in sorted(staged.iterdir(), key=lambda path: path.suffix == ".json"):
            path.replace(out / path.name)  # the manifest last
    write_image(out / "training" / f"{name}-predictions.jpg", result.sheet)
    return result.scores if data.held_out else {}


def _base_model(out: Path, name: str, checkpoint: Path, settings: TrainSettings) -> ModelFolder:
    """The model from which the network that is not trained is copied. Guards a model in `out`."""
    if any((out / "training").glob("*.checkpoint.pt")):
        finished = not checkpoint.exists() and (out / "training" / f"{name}-curves.csv").exists()
    else:
        finished = (out / "manifest.json").exists() or any(
            file_of(out, each, kind).exists() for each in NETWORKS for kind in SUFFIXES
        )
    if finished:
        raise VineSegError(f"{out} holds a model, whose {name} would be lost; choose another --out")
    if (out / "manifest.json").exists():
        return ModelFolder.open(out)
    given = settings.start_from not in (*UNTRAINED, "shipped")
    return ModelFolder.open(settings.start_from if given else None)


def _stage(
    staged: Path,
    trained: Trained,
    base: ModelFolder,
    sample: Sequence[LabelSet],
    default: tuple[str, ...],
) -> None:
    """Write a whole model folder. INT8 becomes the default only if it scores as float32 does."""
    name = trained.name
    (other,) = set(NETWORKS) - {name}
    for kind in SUFFIXES:
        if file_of(base.path, other, kind).exists():  # a stock segmenter has no INT8
            shutil.copyfile(file_of(base.path, other, kind), file_of(staged, other, kind))
    export(staged, name, trained.network, _probe_input(name))
    manifest = replace(
        base.manifest,
        int8=tuple({other} & set(base.manifest.int8)),
        needs_vnni=tuple({other} & set(base.manifest.needs_vnni)),
    )
    if isinstance(trained.network, Detector):
        classes = trained.classes
        manifest = replace(
            manifest, classes=classes, default_classes=default or classes, input_size=INPUT_SIZE
        )
    else:
        manifest = replace(manifest, crop_widths=trained.network.crop_widths)
    manifest.write(staged)
    if isinstance(trained.network, Stock):
        return

    rng = np.random.default_rng(0)
    batches = [
        trained.schedule.make_batch(rng, CALIBRATION_BATCH_SIZE, 1.0)[0]
        for _ in range(CALIBRATION_BATCHES)
    ]
    if name == "detector":  # it takes one image, so a batch becomes a tall one
        batches = [each.reshape(1, -1, *each.shape[2:]) for each in batches]
    quantise(staged, name, batches)
    try:
        full, small = (
            next(iter(assess(staged, name, sample, each).scores.values()), 0.0)
            for each in ("fp32", "int8")
        )
    except VineSegError as error:
        log.warning("The %s will not run in INT8 by default: %s", name, error)
        return
    log.info("On training images the %s scores %.3f in float32 and %.3f in INT8", name, full, small)
    if full - small <= INT8_MAY_COST:
        replace(manifest, int8=tuple(sorted((*manifest.int8, name)))).write(staged)


def _probe_input(name: str) -> Array:
    """A rendered scene, so that no user's photo ends up in a model folder."""
    view = render(Vineyard(1), robot_camera((256, 320), 0))
    if name == "detector":
        return view.image[None]
    tallest = np.argsort(view.trunks.boxes[:, 1] - view.trunks.boxes[:, 3])[:2]
    return np.stack([square_crop(view.image, box) for box in view.trunks.boxes[tallest]])
