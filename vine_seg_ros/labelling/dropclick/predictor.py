"""Predicts all masks of a frame jointly: for its prompts, and proposals for the rest."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from vine_seg_ros.core.arrays import Array, Image
from vine_seg_ros.datasets.prompts import Prompt, box_prompt, click_point, prompt_point
from vine_seg_ros.frames.instances import Instances
from vine_seg_ros.geometry.patches import Patch, disc
from vine_seg_ros.labelling.dropclick.encoded_frame import EncodedFrame, Query
from vine_seg_ros.labelling.dropclick.logits import LogitPatch, argmax_masks
from vine_seg_ros.labelling.dropclick.model import DropClickModel
from vine_seg_ros.networks.dropclick import Queries

SAME_CLICKED = 0.85  # the IoU from which two clicks are on one object
SAME_REJECTED = 0.5  # the IoU with a rejected mask that rules a proposal out
COVERED = 0.85  # a proposal with this share under another mask is dropped, whatever its score


@dataclass(frozen=True, eq=False)
class PredictedMask:
    """One object's mask, which no other overlaps."""

    patch: Patch
    score: float
    name: str  # of its class; empty if the labeller knows none
    prompt: Prompt


@dataclass(frozen=True, eq=False)
class Prediction:
    """A mask for each prompt, in order, and one for each other object that was found."""

    prompted: list[PredictedMask]
    proposed: list[PredictedMask]
    confidence: float  # that the frame needs no correction


class FramePredictor:
    """Encodes a frame once, and then predicts for any number of prompts."""

    def __init__(
        self, model: DropClickModel, image: Image, detected: Instances | None = None
    ) -> None:
        """An untaught labeller has no heat map, and proposes the boxes in `detected` instead."""
        self.encoded, self._detected = EncodedFrame(model, image), detected
        self._anchors, self._heat = self.encoded.anchors()
        if detected is not None:
            self._anchors = [box_prompt(box) for box in detected.boxes.tolist()]

    def first_duplicates(self, prompts: Sequence[Prompt]) -> list[int]:
        """For each prompt, the index of the first one on the same object, which may be its own."""
        masks = self._binary([each.cells for each in self.encoded.decode(prompts)])
        same = (_ious(masks, masks) > SAME_CLICKED) | np.eye(len(prompts), dtype=bool)
        firsts: list[int] = []
        for index, row in enumerate(same):
            firsts.append(firsts[first] if (first := int(row.argmax())) < index else index)
        return firsts

    def mask(self, prompt: Prompt) -> Patch:
        """One prompt's mask, as if there were no other object."""
        return argmax_masks([self.encoded.logit_patch(*self.encoded.decode([prompt]))], 1)[0]

    def predict(
        self,
        prompts: Sequence[Prompt],
        threshold: float | None,
        fixed: Sequence[Patch] = (),
        rejected: Sequence[Patch] = (),
    ) -> Prediction:
        """Masks for the prompts and, unless `threshold` is None, proposals that score above it.

        `fixed` masks keep their pixels. Nothing like a `rejected` one is proposed.
        """
        clicked = self.encoded.decode(prompts)
        chosen, certainty = list[tuple[Query, float]](), 1.0
        if threshold is not None and self._anchors:
            chosen, certainty = self._proposals(clicked, threshold, fixed, rejected)
        scored = [(each, 1.0) for each in clicked] + chosen
        logits = [self.encoded.logit_patch(each) for each, _ in scored] + list(
            map(LogitPatch.from_mask, fixed)
        )
        patches = argmax_masks(logits, len(scored))
        # A click always gets at least a dot, which the person can then correct.
        if lost := [index for index in range(len(clicked)) if not patches[index][0].any()]:
            for index in lost:
                dot = disc(prompt_point(prompts[index]), self.encoded.cell, self.encoded.shape)
                logits[index] = LogitPatch.from_mask(dot)
            patches = argmax_masks(logits, len(scored))
        found = [
            PredictedMask(patch, score, query.name, query.prompt)
            for patch, (query, score) in zip(patches, scored, strict=True)
        ]
        stability = [_stability(each.cells) for each, _ in scored]
        return Prediction(
            found[: len(prompts)],
            [each for each in found[len(prompts) :] if each.patch[0].any()],
            certainty * float(np.mean(stability or [0.5])),
        )

    def _proposals(
        self,
        clicked: list[Query],
        threshold: float,
        fixed: Sequence[Patch],
        rejected: Sequence[Patch],
    ) -> tuple[list[tuple[Query, float]], float]:
        """Select proposals from the foreground queries, greedily by score as in NMS.

        Also returns the probability that every query was rightly taken or left.
        """
        candidates = self.encoded.decode(self._anchors)
        fixed = [each for each in fixed if each[0].any()]
        cells = [each.cells for each in candidates + clicked] + [*map(self.encoded.cells_of, fixed)]
        if self._detected is None:
            points = [prompt_point(each.prompt) for each in candidates + clicked]
            points += [click_point(*each) for each in fixed]
            scores = self._scores(candidates, cells, np.array(points))
        else:
            scores, threshold = self._detected.scores, 0.0

        masks, count = self._binary(cells), len(candidates)
        areas = masks[:count].sum(1).cpu().numpy()
        covered = (masks[:count] @ masks.T).cpu().numpy() >= COVERED * areas[:, None]
        rejected_ious = _ious(masks[:count], self._binary([*map(self.encoded.cells_of, rejected)]))
        taken, chosen, certainty = np.arange(len(cells)) >= count, [], 1.0
        for index in np.argsort(-scores, kind="stable"):
            if areas[index] and not (
                covered[index, taken].any() or any(rejected_ious[index] > SAME_REJECTED)
            ):
                score = float(scores[index])
                certainty *= max(score, 1 - score)
                if score >= threshold:
                    chosen.append((candidates[index], score))
                    taken[index] = True
        return chosen, certainty

    def _scores(self, candidates: list[Query], cells: list[Tensor], points: Array) -> Array:
        """The object score of each candidate, from 0 to 1."""
        queries = Queries(
            torch.stack(cells).view(-1, *self.encoded.grid),
            self.encoded.tensor(points * self.encoded.scale),
            torch.stack([each.token for each in candidates]),
            self._heat,
        )
        with self.encoded.model.running():
            logits: Tensor = self.encoded.model.network.relations(queries)
        return logits.sigmoid().cpu().numpy()

    def _binary(self, cells: list[Tensor]) -> Tensor:
        """The masks as rows of 0 and 1, (n, h * w)."""
        none = self.encoded.tensor(np.zeros((0, np.prod(self.encoded.grid))))
        return (torch.stack(cells) > 0.5).float() if cells else none


def _ious(first: Tensor, second: Tensor) -> Array:
    common = first @ second.T
    return (common / (first.sum(1)[:, None] + second.sum(1) - common + 1e-6)).cpu().numpy()


def _stability(cells: Tensor) -> float:
    """SAM's stability score: 1 for a mask that does not change with the threshold."""
    return float((cells > 0.8).sum() / ((cells > 0.2).sum() + 1))
