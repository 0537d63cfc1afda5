"""Trains the detector or the segmenter up to its weights."""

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
from vine_seg_ros.datasets.labels import LabelSet
from vine_seg_ros.networks.detector import Detector
from vine_seg_ros.networks.segmenter import Segmenter
from vine_seg_ros.networks.stock import Stock
from vine_seg_ros.networks.teacher import Student, Teacher
from vine_seg_ros.networks.weights import network_of
from vine_seg_ros.perception.runtimes.model_folder import ModelFolder, file_of
from vine_seg_ros.training.data.detector import DetectorBatches
from vine_seg_ros.training.data.segmenter import SegmenterBatches
from vine_seg_ros.training.device import best_device
from vine_seg_ros.training.loop import History, Schedule, TrainingPlan, fit, move_towards
from vine_seg_ros.training.losses import detector_loss, segmenter_loss, student_loss, teacher_loss
from vine_seg_ros.training.settings import RECIPES, UNTRAINED, TrainSettings

VIT_RATE, ENCODER_RATE, HEAD_RATE = 4e-5, 7e-4, 3e-3
TEACHER_BATCH = 32  # at most
# Crops of each width have statistics of their own, and inference has one set for all of them.
SEGMENTER_NORMS_FIXED_FROM = 0.7

OnStep = Callable[[int, int, float], None]  # the step, the total and the loss


@dataclass(frozen=True)
class Trained:
    """A network in evaluation mode, with what it was taught."""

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
    run = _Run(settings, checkpoint, fingerprint(replace(settings, blend=0.0), labels), on_step)

    torch.manual_seed(settings.seed)
    network = _initial(name, classes, settings.start_from, stock)
    if not isinstance(network, Stock):
        network.encoder.freeze(settings.frozen_stages)
    initial = copy.deepcopy(network)
    batches = (
        DetectorBatches(sources, classes, settings.augment, pasted)
        if isinstance(network, Detector)
        else SegmenterBatches(sources, network.crop_widths)
    )
    schedule = Schedule(batches, settings.steps, settings.batch_size, settings.seed)
    if not isinstance(network, Detector):
        fixed_from = SEGMENTER_NORMS_FIXED_FROM if len(network.crop_widths) > 1 else 1.0
        history = run.fit(network, schedule, segmenter_loss, fixed_from)
    elif settings.teacher_steps:
        teacher = _trained_teacher(run, schedule, len(classes))
        history = run.fit(Student(network), schedule, partial(student_loss, teacher))
    else:
        history = run.fit(network, schedule, detector_loss)
    move_towards(network, initial, settings.blend)
    return Trained(name, network, classes, schedule, history)


@dataclass(frozen=True)
class _Run:
    """One training, which a checkpoint with the same `fingerprint` resumes."""

    settings: TrainSettings
    checkpoint: Path
    fingerprint: str
    on_step: OnStep

    def fit(
        self,
        network: nn.Module,
        schedule: Schedule,
        loss: Callable[..., dict[str, Tensor]],
        fixed_norms_from: float = 1.0,
    ) -> History:
        """Train `network` in place."""
        course = TrainingPlan(
            schedule.steps,
            schedule.batches,
            lambda network, batch: loss(network, *batch),
            _learning_rate,
            fixed_norms_from,
        )
        return fit(
            network,
            course,
            self.checkpoint,
            self.fingerprint,
            lambda step, value: self.on_step(step, schedule.steps, value),
        )


def _learning_rate(parameter: str) -> float:
    modules = parameter.split(".")
    return VIT_RATE if "vit" in modules else ENCODER_RATE if "encoder" in modules else HEAD_RATE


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


def _trained_teacher(run: _Run, students: Schedule, classes: int) -> Teacher:
    """It learns from the same sources as its student, in other batches."""
    with _downloading("DINOv2's", "without --teacher-steps, they are not needed"):
        teacher = Teacher(classes, pretrained=run.settings.start_from != "random")
    size = min(students.batch_size, TEACHER_BATCH)
    schedule = Schedule(students.make_batch, run.settings.teacher_steps, size, students.seed + 1)
    checkpoint = run.checkpoint.with_name("teacher.checkpoint.pt")
    replace(run, checkpoint=checkpoint).fit(teacher, schedule, teacher_loss)
    teacher.to(best_device(), memory_format=torch.channels_last)  # type: ignore[call-overload]
    return teacher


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
