"""Trains the detector or the segmenter up to its weights."""

import copy
import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import nn

from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.labels.model import LabelSet
from vine_seg_ros.networks.detector import Detector
from vine_seg_ros.networks.segmenter import Segmenter
from vine_seg_ros.networks.stock import Stock
from vine_seg_ros.runtimes.model_folder import ModelFolder, file_of
from vine_seg_ros.training.detector_data import DetectorBatches
from vine_seg_ros.training.loop import Course, History, Schedule, fit, move_towards
from vine_seg_ros.training.losses import detector_loss, segmenter_loss
from vine_seg_ros.training.segmenter_data import SegmenterBatches
from vine_seg_ros.training.settings import RECIPES, UNTRAINED, TrainSettings

ENCODER_RATE, HEAD_RATE = 7e-4, 3e-3


@dataclass(frozen=True)
class Trained:
    """A network in evaluation mode, with what it was taught."""

    name: str
    network: nn.Module
    classes: tuple[str, ...]
    schedule: Schedule
    history: History


def train_network(
    name: str,
    sources: Sequence[LabelSet],
    settings: TrainSettings,
    checkpoint: Path,
    on_step: Callable[[int, int, float], None],
    stock: str = "",
) -> Trained:
    """Train on the sources in equal shares. `on_step` gets the step, the total and the loss.

    `stock` names another architecture for the segmenter.
    """
    steps, batch_size = RECIPES[name]
    settings = replace(
        settings, steps=settings.steps or steps, batch_size=settings.batch_size or batch_size
    )
    used = (
        source.categories[each.category]
        for source in sources
        for image in source.images
        for each in image.objects
    )
    classes = tuple(sorted(set(used)))

    torch.manual_seed(settings.seed)
    network = _initial(name, len(classes), settings.start_from, stock)
    initial = copy.deepcopy(network)
    batches = (
        DetectorBatches(sources, classes, settings.augment)
        if name == "detector"
        else SegmenterBatches(sources)
    )
    schedule = Schedule(batches, settings.steps, settings.batch_size, settings.seed)
    labels = [[(image.name, image.objects) for image in source.images] for source in sources]
    run_id = hashlib.sha256(
        repr((replace(settings, blend=0.0), classes, labels)).encode()
    ).hexdigest()
    loss = detector_loss if name == "detector" else segmenter_loss
    course = Course(
        settings.steps,
        schedule.batches,
        lambda network, batch: loss(network, *batch),
        lambda name: ENCODER_RATE if name.startswith("encoder.") else HEAD_RATE,
    )
    history = fit(
        network,
        course,
        checkpoint,
        run_id,
        lambda step, value: on_step(step, settings.steps, value),
    )
    move_towards(network, initial, settings.blend)
    return Trained(name, network, classes, schedule, history)


def _initial(name: str, classes: int, start_from: str, stock: str) -> nn.Module:
    try:
        pretrained = start_from == "imagenet"
        if stock:
            return Stock(stock, pretrained)
        network = Detector(classes, pretrained) if name == "detector" else Segmenter(pretrained)
    except OSError as error:
        raise VineSegError(
            f"ImageNet weights could not be downloaded ({error}); "
            "--start-from shipped works offline"
        ) from error
    if start_from not in UNTRAINED:
        folder = ModelFolder.open(None if start_from == "shipped" else start_from)
        weights = load_file(file_of(folder.path, name, "weights"))
        fresh = network.state_dict()
        if fresh.keys() - weights.keys():
            raise VineSegError(
                f"the {name} of {folder.path} has another architecture, from `compare`"
            )
        # With another number of classes, the score layer starts anew.
        network.load_state_dict(
            {
                key: weights[key] if weights[key].shape == value.shape else value
                for key, value in fresh.items()
            }
        )
    return network
