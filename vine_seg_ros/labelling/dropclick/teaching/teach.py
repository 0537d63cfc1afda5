"""Fine-tunes DropClick on a few labelled frames."""

from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

import numpy as np
import torch

from vine_seg_ros.core.fingerprint import fingerprint
from vine_seg_ros.datasets import rle
from vine_seg_ros.datasets.labels import LabelSet
from vine_seg_ros.labelling.dropclick.metadata import LabellerMetadata
from vine_seg_ros.labelling.dropclick.model import DropClickModel
from vine_seg_ros.labelling.dropclick.settings import TeachSettings
from vine_seg_ros.labelling.dropclick.teaching.augmentation import Sample, SampleGenerator
from vine_seg_ros.labelling.dropclick.teaching.losses import TeachingBatch, dropclick_loss
from vine_seg_ros.networks.sam import MULTIPLE, Features
from vine_seg_ros.training.loop import TrainingPlan, fit

STEPS_PER_SAMPLE = 4  # encoding costs as much as a step, so a sample's features are used again
CACHED_SAMPLES = 100  # whose features are kept, at 2 MB each
DECODER_RATE, HEAD_RATE = 2e-4, 2e-3
OBJECT_SIDE = 42  # pixels that the encoder should see of the usual object, as a square
RESOLUTIONS = (384, 640)  # the upper one keeps teaching and labelling quick


def metadata_for(labels: LabelSet, weights: str, settings: TeachSettings) -> LabellerMetadata:
    """The metadata of the labeller that these frames and settings will give."""
    used = {each.category for image in labels.images for each in image.objects if each.mask}
    return LabellerMetadata(
        weights,
        settings.resolution or _suited_resolution(labels),
        tuple(labels.categories[each] for each in sorted(used)),
        finds_objects=any(image.objects and not image.partial for image in labels.images),
        run=fingerprint(weights, settings, labels.fingerprint()),
    )


def _suited_resolution(labels: LabelSet) -> int:
    """The resolution at which the median object is about OBJECT_SIDE pixels square.

    More pixels are not better: the decoder then takes a large plant's leaves for objects.
    """
    shares = [
        rle.area(each.mask) / (image.shape[0] * image.shape[1])
        for image in labels.images
        for each in image.objects
        if each.mask and not each.crowd
    ]
    resolution = OBJECT_SIDE / np.sqrt(np.median(shares) + 1e-9)
    return int(np.clip(round(resolution / MULTIPLE) * MULTIPLE, *RESOLUTIONS))


def fine_tune(
    weights: Path,
    metadata: LabellerMetadata,
    labels: LabelSet,
    settings: TeachSettings,
    checkpoint: Path,
    on_step: Callable[[int, float], None],
    boxed: bool = False,
) -> DropClickModel:
    """Train from SAM's own weights, resuming from the checkpoint if there is one.

    With `boxed`, every object is prompted by its box.
    """
    torch.manual_seed(settings.seed)
    model = DropClickModel.load(weights, metadata)
    numbers = {name: number for number, name in labels.categories.items()}
    samples = SampleGenerator(
        labels.images,
        [numbers[name] for name in metadata.classes],
        metadata.resolution,
        settings.seed,
    )

    @cache
    def encoded(number: int) -> tuple[Sample, Features]:
        sample = samples.make(number)
        return sample, model.encode(sample.image).to(model.device, torch.bfloat16)

    def batches(first: int, device: str) -> Iterator[TeachingBatch]:
        for step in range(first, settings.steps):
            block, within = divmod(step, CACHED_SAMPLES * STEPS_PER_SAMPLE)
            if not within:
                encoded.cache_clear()
            sample, features = encoded(block * CACHED_SAMPLES + within % CACHED_SAMPLES)
            rng = np.random.default_rng([settings.seed, step, 1])
            yield TeachingBatch(sample, features.to(device, torch.float32), rng, boxed)

    plan = TrainingPlan(
        settings.steps,
        batches,
        dropclick_loss,
        lambda name: DECODER_RATE if name.startswith("decoder.") else HEAD_RATE,
    )
    fit(model.network, plan, checkpoint, metadata.run, on_step)
    model.network.to(model.device)
    return model
