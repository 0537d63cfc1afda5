"""A frame's SAM features, and the decoding of prompts on them."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from vine_seg_ros.core.arrays import Array, Image
from vine_seg_ros.datasets.prompts import POSITIVE, Prompt
from vine_seg_ros.geometry.crops import sampling_grid
from vine_seg_ros.geometry.patches import Patch
from vine_seg_ros.labelling.dropclick.logits import LogitPatch
from vine_seg_ros.labelling.dropclick.model import DropClickModel
from vine_seg_ros.labelling.dropclick.pixels import (
    ColourSampler,
    cell_centres,
    encoder_scale,
    rescaled,
)
from vine_seg_ros.networks.dropclick import BACKGROUND_RANGE, HEAT_STRIDE, peaks, sample_at
from vine_seg_ros.networks.sam import STRIDE

PROMPTS_AT_ONCE = 4
SPECK = 0.02  # the share of a mask's pixels below which a separate part is removed
PIXELS_AT_ONCE = 2**15  # what the processor's cache holds
MAX_CACHED_QUERIES = 1500


@dataclass(eq=False)
class Query:
    """One decoded prompt, before overlaps with other masks are resolved."""

    prompt: Prompt
    logits: Array  # (h, w) at STRIDE
    token: Tensor  # the decoder's output token, (TOKEN,)
    cells: Tensor  # the mask's probabilities at STRIDE, (h * w,)
    name: str  # of its class; empty if the labeller knows none
    logit_patch: LogitPatch | None = None  # cached by `EncodedFrame.logit_patch`


class EncodedFrame:
    """Encodes a frame, and caches each decoded prompt. Positions are in the frame's pixels."""

    def __init__(self, model: DropClickModel, image: Image) -> None:
        self.model, self.shape = model, (image.shape[0], image.shape[1])
        self.scale = encoder_scale(self.shape, model.metadata.resolution)
        self.cell = STRIDE / self.scale  # the side of a mask's cell, in pixels
        self._colours = ColourSampler(image)
        self._queries: dict[Prompt, Query] = {}
        features = model.encode(rescaled(image, self.scale))
        self.grid = features.fine.shape[2], features.fine.shape[3]
        centres = cell_centres(self.grid, STRIDE) / self.scale
        with model.running():
            self._shared = model.network.shared_features(features)
            self._inside = self.tensor(
                (centres < np.array(self.shape[::-1]) + self.cell / 2).all(1)
            )
            self._background = self.tensor(self._background_at(centres))

    def tensor(self, values: ArrayLike) -> Tensor:
        """The values as float32 on the model's device."""
        return torch.as_tensor(values, dtype=torch.float32, device=self.model.device)

    def anchors(self) -> tuple[list[Prompt], Tensor]:
        """The foreground queries: a click at each peak of the heat map, and the peaks' logits."""
        points = peaks(self._shared.heat)
        points = points[(points < self.tensor(self.shape[::-1]) * self.scale).all(1)]
        heat = sample_at(self._shared.heat[None, None], points, HEAT_STRIDE)[0, 0]
        return [((x, y, POSITIVE),) for x, y in (points / self.scale).tolist()], heat

    def decode(self, prompts: Sequence[Prompt]) -> list[Query]:
        """A query for each prompt. Only those that are not cached run the decoder."""
        if len(self._queries) > MAX_CACHED_QUERIES:
            self._queries.clear()
        new = [each for each in dict.fromkeys(prompts) if each not in self._queries]
        for length in {len(each) for each in new}:
            alike = [each for each in new if len(each) == length]
            for start in range(0, len(alike), PROMPTS_AT_ONCE):
                self._decode(alike[start : start + PROMPTS_AT_ONCE])
        return [self._queries[each] for each in prompts]

    def _decode(self, prompts: list[Prompt]) -> None:
        network, names = self.model.network, self.model.metadata.classes or ("",)
        with self.model.running():
            scaled = self.tensor(np.array(prompts) * (self.scale, self.scale, 1))
            maps, tokens = network.decoder(self._shared.features, scaled)
            classes = network.classify(tokens).argmax(1).tolist()
        for prompt, logits, token, kind in zip(prompts, maps[:, 0], tokens, classes, strict=True):
            cells = (logits.flatten() - self._background).sigmoid() * self._inside
            self._queries[prompt] = Query(prompt, logits.cpu().numpy(), token, cells, names[kind])

    def logit_patch(self, query: Query) -> LogitPatch:
        """The query's logits less the background's, at the frame's own resolution."""
        if query.logit_patch is None:
            likely = (query.cells.view(self.grid) > 0.2).cpu().numpy()
            left, top, width, height = cv2.boundingRect(likely.view(np.uint8))
            corners = np.array([[left - 2, top - 2], [left + width + 2, top + height + 2]])
            start, end = np.clip(corners * self.cell, 0, self.shape[::-1]).astype(int)
            start = np.minimum(start, end - 1).clip(0)
            logits = cv2.warpAffine(
                query.logits,
                sampling_grid(
                    start[0] / self.cell, start[1] / self.cell, 1 / self.cell, 1 / self.cell
                ),
                np.maximum(end - start, 1).tolist(),
                flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
                borderMode=cv2.BORDER_REPLICATE,
            )
            # Below this, the background wins whatever its logit is.
            rows, columns = (logits > -BACKGROUND_RANGE).nonzero()
            if len(rows):
                points = (np.column_stack([columns, rows]) + start + 0.5).astype(np.float32)
                logits[rows, columns] -= self._background_at(points)
            query.logit_patch = LogitPatch(_without_specks(logits), *start.tolist())
        return query.logit_patch

    def cells_of(self, patch: Patch) -> Tensor:
        """Resample any mask to the form of a query's `cells`."""
        mask, left, top = patch
        cells = cv2.warpAffine(
            np.pad(mask, (0, 1)).astype(np.float32),
            sampling_grid(-left, -top, self.cell, self.cell),
            self.grid[::-1],
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        )
        return self.tensor(cells.ravel())

    def _background_at(self, points: Array) -> Array:
        """The background's logit at points (n, 2); zero until the labeller is taught."""
        if not self.model.metadata.classes:
            return np.zeros(len(points), np.float32)
        with self.model.running():
            parts = [
                self.model.network.background(
                    self._shared,
                    self.tensor(part * self.scale),
                    self.tensor(self._colours.at(part)),
                )
                for part in np.array_split(points, len(points) // PIXELS_AT_ONCE + 1)
            ]
        return torch.cat(parts).cpu().numpy()


def _without_specks(logits: Array) -> Array:
    """Remove tiny parts of a mask. They would stretch its box, on which a detector trains."""
    count, parts = cv2.connectedComponents((logits > 0).view(np.uint8))
    if count > 2:
        inside = parts > 0
        sizes = np.bincount(numbers := parts[inside])
        logits[inside] *= (sizes >= min(SPECK * sizes.sum(), sizes.max()))[numbers]
    return logits
