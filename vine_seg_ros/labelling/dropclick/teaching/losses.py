"""DropClick's loss: drop some clicks, match foreground queries to objects, and sum the errors."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor
from torch.nn import functional

from vine_seg_ros.core.arrays import Array
from vine_seg_ros.datasets.prompts import NEGATIVE, POSITIVE, box_prompt, jittered, prompt_point
from vine_seg_ros.labelling.dropclick.pixels import cell_centres
from vine_seg_ros.labelling.dropclick.teaching.augmentation import UNKNOWN, Sample
from vine_seg_ros.networks.dropclick import (
    HEAT_STRIDE,
    TOKEN,
    DropClick,
    Queries,
    SharedFeatures,
    peaks,
    sample_at,
)
from vine_seg_ros.networks.sam import STRIDE, Features

# The paper's loss weights: cross-entropy and Dice for clicks, the same for foreground queries, and
# the object score.
CLICKED, FOREGROUND, SCORE = (5.0, 5.0), (10.0, 25.0), 10.0
HEAT, CLASS = 5.0, 2.0  # the weights of the heat map and of the class
SPARE_QUERIES = 3  # beyond one for each object
DROPS = 4  # subsets of the clicks on which the object score is trained in each step
MISSED = 0.5  # the share of clicked objects that get no foreground query
MIN_DICE = 0.5  # from which a matched query counts as having found its object


@dataclass(frozen=True, eq=False)
class TeachingBatch:
    """One sample, its cached features, and this step's random generator."""

    sample: Sample
    features: Features
    rng: np.random.Generator
    boxed: bool = False  # prompt every object by its box, as pseudo-labelling will


def dropclick_loss(network: DropClick, batch: TeachingBatch) -> dict[str, Tensor]:
    """The weighted parts of the loss."""
    sample, rng = batch.sample, batch.rng
    device = batch.features.coarse.device

    def tensor(values: Array) -> Tensor:
        return torch.as_tensor(values, dtype=torch.float32, device=device)

    shared = network.shared_features(batch.features)
    clicked = np.arange(len(sample.clicks)) if batch.boxed else kept_clicks(rng, len(sample.clicks))
    unclicked = np.setdiff1d(np.arange(len(sample.clicks)), clicked)
    anchors = _anchors(rng, sample, shared, unclicked)
    points, instance_ids = (
        tensor(sample.points),
        torch.as_tensor(sample.instance_ids, device=device),
    )
    truth = (instance_ids == torch.arange(len(sample.clicks), device=device)[:, None]).float()
    background = network.background(shared, points, tensor(sample.colours))
    # Unlabelled pixels train the masks, but not the background. Nor does a partly labelled frame,
    # whose objects alone would teach that there is no background anywhere.
    background = torch.where(
        (instance_ids == UNKNOWN) | sample.partial, background.detach(), background
    )

    def decode(prompts: Array) -> tuple[Tensor, Tensor]:
        if not len(prompts):
            return background.new_zeros(0, len(points)), background.new_zeros(0, TOKEN)
        maps, tokens = network.decoder(shared.features, tensor(prompts))
        return sample_at(maps, points)[:, 0] - background, tokens

    with torch.no_grad():  # only the queries that win an object need gradients
        logits, tokens = decode(_as_clicks(anchors))
        masks = logits.sigmoid()
        heat = sample_at(shared.heat[None, None], tensor(anchors), HEAT_STRIDE)[0, 0]
        dice, heat_scores = dice_of(masks, truth), heat.sigmoid().cpu().numpy()
    queries, found = match(dice, heat_scores, unclicked)
    prompts = _prompts(rng, sample, clicked, batch.boxed)
    learnt, given = decode(_as_clicks(anchors[queries])), decode(prompts)

    side = len(sample.image) // STRIDE
    all_queries = Queries(
        torch.cat([masks, given[0].detach().sigmoid()])[:, : side**2].view(-1, side, side),
        tensor(np.vstack([anchors, *(prompt_point(each) for each in prompts)])),
        tokens,
        heat,
    )
    # Scoring is cheap, so it is also taught with further clicks dropped.
    kept = rng.random((DROPS, len(clicked))) < np.linspace(1, 0, DROPS)[:, None]
    scores = network.relations(
        all_queries, tensor(np.hstack([np.ones((DROPS, len(anchors))), kept]))
    )
    is_object = np.zeros(scores.shape)
    for row, still_clicked in zip(is_object, kept, strict=True):
        winners, won = match(
            dice, heat_scores, np.concatenate([unclicked, clicked[~still_clicked]])
        )
        row[winners] = dice[winners, won] > MIN_DICE
    unknown = (masks * (instance_ids == UNKNOWN)).sum(1) > masks.sum(1) / 2
    judged = (tensor(is_object) > 0) | ~unknown

    objects = np.concatenate([found, clicked])
    losses = {
        "heat": HEAT * _heat_loss(shared.heat, sample),
        "score": SCORE * (_cross_entropy(scores, tensor(is_object)) * judged).mean(),
    }
    if len(objects):
        logits, tokens = (torch.cat(each) for each in zip(learnt, given, strict=True))
        weights = tensor(np.array([FOREGROUND] * len(queries) + [CLICKED] * len(clicked)))
        losses["masks"] = (weights * _mask_errors(logits, truth[objects])).sum(1).mean()
        classes = torch.as_tensor(sample.classes[objects], device=device)
        losses["class"] = CLASS * functional.cross_entropy(network.classify(tokens), classes)
    return losses


def kept_clicks(rng: np.random.Generator, count: int) -> Array:
    """The indices of the objects that keep their click: all or none at 1/4 each, else some."""
    draw = rng.random()
    if draw < 0.5 or count < 2:
        return np.arange(count if draw % 0.5 < 0.25 else 0)
    return np.sort(rng.permutation(count)[: rng.integers(1, count)])


def dice_of(masks: Tensor, truth: Tensor) -> Array:
    """The Dice coefficient (masks, objects) of each mask with each true one."""
    with torch.autocast(masks.device.type, enabled=False):
        return (2 * masks @ truth.T / (masks.sum(1)[:, None] + truth.sum(1) + 1)).cpu().numpy()


def match(dice: Array, heat: Array, objects: Array) -> tuple[Array, Array]:
    """Hungarian matching of foreground queries to these objects; returns the indices of both.

    Between masks that are about as good, the higher peak of the heat map wins, since the object
    score sees the heat but not the truth.
    """
    gain = dice[:, objects] * (1 + 2 * heat[:, None])
    queries, columns = linear_sum_assignment(gain, maximize=True)
    return queries, objects[columns]


def _anchors(
    rng: np.random.Generator, sample: Sample, shared: SharedFeatures, unclicked: Array
) -> Array:
    """The points (n, 2) of this step's foreground queries.

    They are the heat map's peaks, a point on each unclicked object that has none, and a random one.
    On its few training images the heat map soon makes no mistakes, so the random point simulates a
    false peak. Removing the peaks of some clicked objects simulates misses, which are what people
    click on.
    """
    found = peaks(shared.heat.detach(), len(sample.clicks) + SPARE_QUERIES).cpu().numpy()
    hidden = np.setdiff1d(np.flatnonzero(rng.random(len(sample.clicks)) < MISSED), unclicked)
    nearest = np.linalg.norm(found[:, None] - sample.clicks[hidden], axis=2).min(1, initial=np.inf)
    found = found[~np.isin(_instance_ids_at(sample, found), hidden) & (nearest > HEAT_STRIDE)]
    added = [
        jittered(rng, sample.clicks[each], sample.boxes[each])
        for each in unclicked
        if each not in _instance_ids_at(sample, found)
    ]
    on_objects = sample.points[sample.instance_ids >= 0]
    stray = rng.choice(on_objects if len(on_objects) and rng.random() < 0.8 else sample.points)
    return np.vstack([found, *added, stray])


def _instance_ids_at(sample: Sample, points: Array) -> Array:
    side = len(sample.image) // STRIDE
    columns, rows = np.clip(points // STRIDE, 0, side - 1).astype(int).T
    instance_ids: Array = sample.instance_ids[rows * side + columns]
    return instance_ids


def _as_clicks(points: Array) -> Array:
    return np.column_stack([points, np.full(len(points), POSITIVE)])[:, None]


def _prompts(rng: np.random.Generator, sample: Sample, objects: Array, boxed: bool) -> Array:
    """A prompt for each object: mostly a click; at times a box or a correction, to retain those."""
    draw, prompts = rng.random(), []
    for each in objects:
        box = sample.boxes[each]
        size = np.tile(box[2:] - box[:2], 2)
        prompt = [(*jittered(rng, sample.clicks[each], box), POSITIVE)]
        if boxed or draw < 0.1:
            prompt = list(box_prompt(box + rng.normal(0, 0.04, 4) * size))
        elif draw < 0.3:
            near = (
                np.abs(sample.points - (box[:2] + box[2:]) / 2).max(1) < 0.6 * size.max() + STRIDE
            )
            odds = near * np.where(sample.instance_ids >= 0, 5.0, 1.0)
            point = rng.choice(len(odds), p=odds / odds.sum())
            prompt.append(
                (
                    *sample.points[point],
                    POSITIVE if sample.instance_ids[point] == each else NEGATIVE,
                )
            )
        prompts.append(prompt)
    return np.array(prompts)


def _mask_errors(logits: Tensor, truth: Tensor) -> Tensor:
    """Cross-entropy and Dice loss (n, 2), averaged over a sigmoid and a softmax of the masks."""
    joint = functional.pad(logits, (0, 0, 0, 1)).log_softmax(0)[:-1].clamp(max=-1e-6)
    both = torch.stack([logits, joint - torch.log(-torch.expm1(joint))])
    masks = both.sigmoid()
    dice = 1 - (2 * (masks * truth).sum(2) + 1) / (masks.sum(2) + truth.sum(1) + 1)
    return torch.stack([_cross_entropy(both, truth.expand_as(both)).mean(2), dice], 2).mean(0)


def _heat_loss(heat: Tensor, sample: Sample) -> Tensor:
    """A focal loss towards a Gaussian on each click point, shaped like the object's box."""
    centres = cell_centres((heat.shape[0], heat.shape[1]), HEAT_STRIDE)
    spread = np.maximum((sample.boxes[:, 2:] - sample.boxes[:, :2]) / 6, HEAT_STRIDE * 0.6)
    bumps = np.exp(-(((centres[:, None] - sample.clicks) / spread) ** 2).sum(2) / 2)
    target = bumps.max(1, initial=0)
    known = (_instance_ids_at(sample, centres) != UNKNOWN) | (target > 0.3)
    wanted = torch.as_tensor(target, dtype=heat.dtype, device=heat.device)
    errors = _cross_entropy(heat.flatten(), wanted) * (heat.flatten().sigmoid() - wanted) ** 2
    return errors[torch.as_tensor(known)].sum() / (len(sample.clicks) + 1)


def _cross_entropy(logits: Tensor, truth: Tensor) -> Tensor:
    return functional.binary_cross_entropy_with_logits(logits, truth, reduction="none")
