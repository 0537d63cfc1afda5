"""Teachers, which give a box a mask: stock SAM, or a network trained on a few masks."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import torch

from vine_seg_ros.core.arrays import Array, Image
from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.core.fingerprint import fingerprint
from vine_seg_ros.datasets.labels import LabelledImage, LabelledObject, LabelSet, masked
from vine_seg_ros.datasets.prompts import box_prompt
from vine_seg_ros.geometry.crops import CROP_SIZE, GREY, sampling_grid, square_crop, square_of
from vine_seg_ros.training.data.segmenter import examples_of
from vine_seg_ros.training.settings import PseudoLabelSettings
from vine_seg_ros.training.ssl_eln import train_ssl_eln

log = logging.getLogger(__name__)
# From a frame and a box in it to 128×128 logits over the box's square.
Teacher = Callable[[Image, Array], Array]
RESOLUTION = 256  # at which SAM sees a crop
SAM_MARGIN = 16  # of those pixels, around the box's square, for stock SAM
SAM_BIAS = 0.3  # added to its logits, since it leaves out the edge of a trunk
MIN_STABILITY = 0.6  # the IoU of its masks at logits of 1 and -1
BACKGROUND_LOGIT = -10.0


@dataclass(frozen=True)
class TeacherData:
    """What a teacher learns from, and where it keeps its checkpoint."""

    masks: LabelSet
    unlabelled: Sequence[Image]
    folder: Path
    on_step: Callable[[int, float], None]


def _crop_with_box(image: Image, box: Array) -> tuple[Image, Array]:
    """The square crop around a box, and the box in the crop's pixels."""
    left, top, side = square_of(box)
    return square_crop(image, box), (box - (left, top, left, top)) * CROP_SIZE / side


def train_teacher(
    data: TeacherData, settings: PseudoLabelSettings, weights: Callable[[], Path]
) -> Teacher:
    """Train the chosen teacher, or resume from its checkpoint. `weights` gives SAM's folder."""
    if settings.teacher == "sam":
        return stock_sam(weights())
    if not any(each.mask for image in data.masks.images for each in image.objects):
        raise VineSegError("a teacher needs a few masks to learn from; give them with --masks")
    run = fingerprint(settings, data.masks.fingerprint(), len(data.unlabelled))
    checkpoint = data.folder / f"teacher-{run}.pt"
    if not checkpoint.exists() and (other := next(data.folder.glob("teacher-*.pt"), None)):
        log.warning(
            "The teacher's training starts again, because %s is from an earlier release, or from "
            "a run with other masks or settings",
            other.name,
        )
    if settings.teacher == "dropclick":
        return _dropclick(data, settings.steps, checkpoint, weights())
    student, _ = train_ssl_eln(
        data.masks, data.unlabelled, settings.steps, checkpoint, data.on_step
    )

    @torch.no_grad()
    def segment(image: Image, box: Array) -> Array:
        logits: Array = student(torch.from_numpy(square_crop(image, box))[None])[0, 0].numpy()
        return cv2.resize(logits, (CROP_SIZE, CROP_SIZE))

    return segment


def stock_sam(weights: Path) -> Teacher:
    """SAM 2.1 without training. It gives no mask rather than an unstable one."""
    from vine_seg_ros.labelling.dropclick.metadata import LabellerMetadata
    from vine_seg_ros.labelling.dropclick.model import DropClickModel

    model = DropClickModel.load(weights, LabellerMetadata(resolution=RESOLUTION))

    def segment(image: Image, box: Array) -> Array:
        left, top, side = square_of(box)
        step = side / (RESOLUTION - 2 * SAM_MARGIN)
        corner = left - SAM_MARGIN * step, top - SAM_MARGIN * step
        grid, flags = sampling_grid(*corner, step, step), cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
        crop = cv2.warpAffine(image, grid, (RESOLUTION,) * 2, flags=flags, borderValue=GREY)
        prompt = box_prompt(((box - np.tile(corner, 2)) / step).tolist())
        with model.running():
            maps, _ = model.network.decoder(
                model.encode(crop), torch.tensor([prompt], device=model.device)
            )
        margin = SAM_MARGIN * maps.shape[2] // RESOLUTION
        inner = maps[0, 0, margin:-margin, margin:-margin].cpu().numpy() + SAM_BIAS
        logits: Array = cv2.resize(inner, (CROP_SIZE, CROP_SIZE))
        stable = (logits > 1).sum() >= MIN_STABILITY * (logits > -1).sum()
        return logits if stable else np.full_like(logits, BACKGROUND_LOGIT)

    return segment


def _dropclick(data: TeacherData, steps: int, checkpoint: Path, weights: Path) -> Teacher:
    """DropClick, fine-tuned on crops with box prompts."""
    # Imported here, since SSL-ELN needs no transformers.
    from vine_seg_ros.labelling.dropclick.encoded_frame import EncodedFrame
    from vine_seg_ros.labelling.dropclick.settings import TeachSettings
    from vine_seg_ros.labelling.dropclick.teaching.teach import fine_tune, metadata_for

    images = []
    for number, example in enumerate(examples_of(data.masks)):
        crop, mask = example.crop()
        if (mask > 127).any():
            labelled = LabelledObject(category=1, **masked((mask > 127, 0, 0), mask.shape))
            png = partial(bytes, cv2.imencode(".png", crop)[1].tobytes())
            images.append(LabelledImage(str(number), mask.shape, (labelled,), embedded=png))
    crops, settings = LabelSet(tuple(images), {1: "object"}), TeachSettings(steps, RESOLUTION)
    metadata = metadata_for(crops, "", settings)
    model = fine_tune(weights, metadata, crops, settings, checkpoint, data.on_step, boxed=True)

    def segment(image: Image, box: Array) -> Array:
        crop, box = _crop_with_box(image, box)
        encoded = EncodedFrame(model, crop)
        patch = encoded.logit_patch(*encoded.decode([box_prompt(box.tolist())]))
        logits = np.full((CROP_SIZE, CROP_SIZE), BACKGROUND_LOGIT, np.float32)
        height, width = patch.logits.shape
        logits[patch.top : patch.top + height, patch.left : patch.left + width] = patch.logits
        return logits

    return segment
