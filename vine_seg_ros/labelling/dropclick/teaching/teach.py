"""Fine-tunes DropClick on a few labelled frames."""

from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

import numpy as np
import torch

from vine_seg_ros.core.fingerprint import fingerprint
from vine_seg_ros.datasets import rle
from vine_seg_ros.datasets.labels import LabelSet
from vine_seg_ros.labelling.dropclick.card import Card
from vine_seg_ros.labelling.dropclick.model import Model
from vine_seg_ros.labelling.dropclick.settings import TeachSettings
from vine_seg_ros.labelling.dropclick.teaching.losses import TeachingBatch, dropclick_loss
from vine_seg_ros.labelling.dropclick.teaching.views import View, Views
from vine_seg_ros.networks.sam import MULTIPLE, Features
from vine_seg_ros.training.loop import TrainingPlan, fit

STEPS_PER_VIEW = 4  # encoding costs as much as a step, so a view's features are used again
VIEWS_AT_A_TIME = 100  # whose features are kept, at 2 MB each
DECODER_RATE, HEAD_RATE = 2e-4, 2e-3
OBJECT_SIDE = 42  # pixels that the encoder should see of the usual object, as a square
RESOLUTIONS = (384, 640)  # the upper one keeps teaching and labelling quick


def card_for(labels: LabelSet, weights: str, settings: TeachSettings) -> Card:
    """What teaching on these frames will give. Its `run` changes with anything that matters."""
    used = {each.category for image in labels.images for each in image.objects if each.mask}
    return Card(
        weights,
        settings.resolution or _suited_resolution(labels),
        tuple(labels.categories[each] for each in sorted(used)),
        finds_objects=any(image.objects and not image.partial for image in labels.images),
        run=fingerprint(weights, settings, labels.fingerprint()),
    )


def _suited_resolution(labels: LabelSet) -> int:
    """More pixels are not better: the decoder then takes a large plant's leaves for objects."""
    shares = [
        rle.area(each.mask) / (image.shape[0] * image.shape[1])
        for image in labels.images
        for each in image.objects
        if each.mask and not each.crowd
    ]
    resolution = OBJECT_SIDE / np.sqrt(np.median(shares) + 1e-9)
    return int(np.clip(round(resolution / MULTIPLE) * MULTIPLE, *RESOLUTIONS))


def teach(
    weights: Path,
    card: Card,
    labels: LabelSet,
    settings: TeachSettings,
    checkpoint: Path,
    on_step: Callable[[int, float], None],
    boxed: bool = False,
) -> Model:
    """Teach from SAM's own weights, going on from the checkpoint if there is one."""
    torch.manual_seed(settings.seed)
    model = Model.load(weights, card)
    numbers = {name: number for number, name in labels.categories.items()}
    views = Views(
        labels.images, [numbers[name] for name in card.classes], card.resolution, settings.seed
    )

    @cache
    def encoded(number: int) -> tuple[View, Features]:
        view = views.make(number)
        return view, model.encode(view.image).to(model.device, torch.bfloat16)

    def lessons(first: int, device: str) -> Iterator[TeachingBatch]:
        for step in range(first, settings.steps):
            block, within = divmod(step, VIEWS_AT_A_TIME * STEPS_PER_VIEW)
            if not within:
                encoded.cache_clear()
            view, features = encoded(block * VIEWS_AT_A_TIME + within % VIEWS_AT_A_TIME)
            rng = np.random.default_rng([settings.seed, step, 1])
            yield TeachingBatch(view, features.to(device, torch.float32), rng, boxed)

    course = TrainingPlan(
        settings.steps,
        lessons,
        dropclick_loss,
        lambda name: DECODER_RATE if name.startswith("decoder.") else HEAD_RATE,
    )
    fit(model.network, course, checkpoint, card.run, on_step)
    model.network.to(model.device)
    return model
