"""Fits the detector's or the segmenter's weights to labels; `train` then exports them."""

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from vine_seg_ros.core.errors import VineSegError, blaming
from vine_seg_ros.core.fingerprint import fingerprint
from vine_seg_ros.datasets.labels import LabelledImage, LabelSet
from vine_seg_ros.networks.detector import Detector
from vine_seg_ros.networks.segmenter import Segmenter
from vine_seg_ros.networks.stock import Stock
from vine_seg_ros.networks.teacher import Student, Teacher
from vine_seg_ros.networks.weights import network_of
from vine_seg_ros.perception.runtimes.model_folder import ModelFolder, file_of
from vine_seg_ros.training.data.detector import INPUT_SIZE, DetectorBatches
from vine_seg_ros.training.data.segmenter import SegmenterBatches
from vine_seg_ros.training.data.teacher_tokens import TeacherTokens
from vine_seg_ros.training.loop import History, Schedule, TrainingPlan, fit, move_towards
from vine_seg_ros.training.losses import detector_loss, segmenter_loss, student_loss
from vine_seg_ros.training.settings import RECIPES, UNTRAINED, TrainSettings

ENCODER_RATE, HEAD_RATE = 7e-4, 3e-3
# Crops of each width have statistics of their own, and inference has one set for all of them.
SEGMENTER_NORMS_FIXED_FROM = 0.7

OnStep = Callable[[int, int, float], None]  # the step, the total and the loss


@dataclass(frozen=True)
class Trained:
    """A trained network in evaluation mode, with its classes, its batches and its losses."""

    name: str
    network: Detector | Segmenter | Stock
    classes: tuple[str, ...]
    schedule: Schedule
    history: History


def train_network(
    name: str,
    sources: Sequence[LabelSet],
    settings: TrainSettings,
    checkpoint: Path,
    on_step: OnStep,
    stock: str = "",
    pasted: Sequence[LabelSet] = (),
) -> Trained:
    """Train on the sources in equal shares.

    `stock` names another architecture for the segmenter, and `pasted` has objects to paste into
    the detector's images.
    """
    steps, batch_size = RECIPES[name]
    settings = replace(
        settings, steps=settings.steps or steps, batch_size=settings.batch_size or batch_size
    )
    classes = _classes(sources, settings.default_class)
    labels = [[each.fingerprint() for each in part] for part in (sources, pasted)]

    torch.manual_seed(settings.seed)
    network = _initial(name, classes, settings.start_from, stock)
    if not isinstance(network, Stock):
        network.encoder.freeze(settings.frozen_stages)
    initial = copy.deepcopy(network)

    learner: nn.Module = network
    batches: DetectorBatches | SegmenterBatches
    loss: Callable[..., dict[str, Tensor]]
    fixed_norms_from = 1.0
    if not isinstance(network, Detector):
        batches, loss = SegmenterBatches(sources, network.crop_widths), segmenter_loss
        if len(network.crop_widths) > 1:
            fixed_norms_from = SEGMENTER_NORMS_FIXED_FROM
    elif settings.distil:
        path = checkpoint.with_name(f"dinov2-{fingerprint(labels[0])}.npy")
        teacher = partial(_teacher_tokens, path, settings.start_from != "random")
        batches = DetectorBatches(sources, classes, settings.augment, pasted, teacher)
        learner, loss = Student(network), student_loss
    else:
        batches, loss = DetectorBatches(sources, classes, settings.augment, pasted), detector_loss

    schedule = Schedule(batches, settings.steps, settings.batch_size, settings.seed)
    plan = TrainingPlan(
        schedule.steps,
        schedule.batches,
        lambda module, batch: loss(module, *batch),
        _learning_rate,
        fixed_norms_from,
    )
    run_id = fingerprint(replace(settings, blend=0.0), labels)  # a finished run can be blended anew
    history = fit(
        learner, plan, checkpoint, run_id, lambda step, value: on_step(step, plan.steps, value)
    )
    move_towards(network, initial, settings.blend)
    return Trained(name, network, classes, schedule, history)


def _learning_rate(parameter: str) -> float:
    return ENCODER_RATE if "encoder" in parameter.split(".") else HEAD_RATE


def _classes(sources: Sequence[LabelSet], default: Sequence[str]) -> tuple[str, ...]:
    """The names that have objects, whatever their letter case; the default ones come first."""
    names: dict[str, str] = {}
    for source in sources:
        for number in {o.category for each in source.images for o in each.objects if not o.crowd}:
            names.setdefault(source.categories[number].casefold(), source.categories[number])
    if unknown := set(default) - set(names.values()):
        raise VineSegError(
            f"--default-class {min(unknown)} is not among the labels: {', '.join(names.values())}"
        )
    return tuple(sorted(names.values(), key=lambda name: (name not in default, name)))


def _teacher_tokens(path: Path, pretrained: bool, images: Sequence[LabelledImage]) -> TeacherTokens:
    def make_teacher() -> Teacher:
        with _downloading("DINOv2's", "without --distil, they are not needed"):
            return Teacher(pretrained)

    return TeacherTokens(images, INPUT_SIZE, path, make_teacher)


@contextmanager
def _downloading(whose: str, remedy: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise VineSegError(
            f"{whose} weights could not be downloaded ({error}); {remedy}"
        ) from error


def _initial(
    name: str, classes: Sequence[str], start_from: str, stock: str
) -> Detector | Segmenter | Stock:
    if stock or start_from in UNTRAINED:
        pretrained = start_from == "imagenet"
        with _downloading("ImageNet", "--start-from shipped works offline"):
            if stock:
                return Stock(stock, pretrained)
            return (
                Detector(len(classes), pretrained) if name == "detector" else Segmenter(pretrained)
            )
    folder = ModelFolder.open(None if start_from == "shipped" else start_from)
    with blaming(f"the {name} of {folder.path}"):
        network = network_of(load_file(file_of(folder.path, name, "weights")))
    if isinstance(network, Detector):
        known = [each.casefold() for each in folder.manifest.classes]
        rows = [known.index(n) if n in known else None for n in map(str.casefold, classes)]
        # A lone class of another name, such as "vine", goes on from the model's first.
        network.rearrange_classes([0] if rows == [None] else rows)
    return network
