"""DropClick's trainable network, which combines SAM's separate masks into one result.

A query is a prompt to SAM's decoder: a person's clicks, or a foreground query, which sits on a peak
of a learnt heat map. Queries compete for each pixel with each other and with background queries.

The modules' attribute names are the keys of users' stored weights, and must not change.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import Sam2Model

from vine_seg_ros.networks.sam import STRIDE, Features, PromptDecoder

FOREGROUND_QUERIES = 100
BACKGROUND_QUERIES = 4
BACKGROUND_RANGE = 8.0  # bounds the background's logit; a query below -8 cannot win a pixel
HEAT_STRIDE = 8
MIN_HEAT = 0.08  # the probability from which a peak gets a query
COLOURS = 6  # a pixel's BGR, and the mean BGR of its neighbourhood
TOKEN = 256  # the size of the decoder's output token


@dataclass(frozen=True, eq=False)
class SharedFeatures:
    """The features that all queries of an image share."""

    features: Features
    heat: Tensor  # logits of being an object's click point, (h, w) at HEAT_STRIDE
    context: Tensor  # (1, channels, h, w) at STRIDE, for the background queries


class DropClick(nn.Module):
    """SAM's decoder with heads for the heat map, the background, object scores and classes.

    Until it is taught, the background's logit is 0, and so the masks are SAM's own.
    """

    def __init__(self, sam: Sam2Model, classes: int) -> None:
        super().__init__()
        self.decoder = PromptDecoder(sam)
        width, narrow = 64, 16
        self.coarse = nn.Sequential(
            nn.Dropout2d(0.1), _block(256, width, 1), _block(width, width), _block(width, width)
        )
        self.middle, self.merge = _block(64, width, 1), _block(width, width // 2)
        self.heat = nn.Conv2d(width // 2, 1, 3, padding=1)
        self.down, self.fine = nn.Conv2d(width // 2, narrow, 1), nn.Conv2d(32, narrow, 1)
        self.colour = nn.Linear(COLOURS, narrow)
        self.pixel = nn.Sequential(nn.ReLU(), nn.Linear(narrow, narrow), nn.ReLU())
        self.background_queries = nn.Linear(narrow, BACKGROUND_QUERIES)
        self.relations = ObjectScorer()
        self.classify = nn.Linear(TOKEN, classes)
        for layer, bias in ((self.heat, -4.0), (self.background_queries, 0.0)):
            assert layer.bias is not None
            nn.init.normal_(layer.weight, std=1e-3)
            nn.init.constant_(layer.bias, bias)

    def shared_features(self, features: Features) -> SharedFeatures:
        """Compute what does not depend on any query."""
        merged = self.merge(self.middle(features.middle) + _doubled(self.coarse(features.coarse)))
        context = self.fine(features.fine) + _doubled(self.down(merged))
        return SharedFeatures(features, self.heat(merged)[0, 0].float(), context.float())

    def background(self, shared: SharedFeatures, points: Tensor, colours: Tensor) -> Tensor:
        """The background's logits (n,) at points (n, 2), given their colours (n, COLOURS)."""
        with torch.autocast(points.device.type, enabled=False):
            hidden = sample_at(shared.context, points)[0].T + self.colour((colours - 112.0) / 16)
            logits = self.background_queries(self.pixel(hidden)).amax(1)
        bounded: Tensor = BACKGROUND_RANGE * torch.tanh(logits / BACKGROUND_RANGE)
        return bounded


@dataclass(frozen=True, eq=False)
class Queries:
    """The f foreground queries of an image, followed by a person's clicks and masks: n in all."""

    masks: Tensor  # probabilities (n, h, w) at STRIDE
    points: Tensor  # where each was prompted, (n, 2)
    tokens: Tensor  # (f, TOKEN)
    heat: Tensor  # the heat map's logits, (f,)


class ObjectScorer(nn.Module):
    """Scores the foreground queries as objects, by attention between all queries.

    The attention uses the geometry of their masks and not their content, since five images can
    teach no more.
    """

    def __init__(self, width: int = 48, heads: int = 4) -> None:
        super().__init__()
        self.own = nn.Linear(5, width)
        self.token = nn.Sequential(nn.Dropout(0.3), nn.Linear(TOKEN, width))
        self.pair = nn.Sequential(nn.Linear(14, width), nn.GELU(), nn.Linear(width, width + heads))
        self.score = nn.Sequential(nn.Linear(2 * width, width), nn.GELU(), nn.Linear(width, 1))
        self.heads = heads

    def forward(self, queries: Queries, present: Tensor | None = None) -> Tensor:
        """Logits (f,), or (k, f) for k rows of `present` (k, n), each a subset of the queries."""
        with torch.autocast(queries.masks.device.type, enabled=False):
            own, pairs, overlap = _geometry(queries)
            paired = self.pair(pairs)
            # Attention is weighted by overlap, so distant objects in a crowded frame change
            # nothing. A query always overlaps itself.
            attention_bias = (overlap * (1 if present is None else present[:, None]) + 1e-6).log()
            weights = (paired[..., : self.heads] + attention_bias[..., None]).softmax(-2)
            values = paired[..., self.heads :].unflatten(-1, (self.heads, -1))
            attended = (weights[..., None] * values).sum(-3).flatten(-2)
            itself = self.own(own) + 0.3 * self.token(queries.tokens)
            logits: Tensor = self.score(torch.cat([itself.expand_as(attended), attended], -1))
        return logits[..., 0] + queries.heat


def _geometry(queries: Queries) -> tuple[Tensor, Tensor, Tensor]:
    """Geometric features of each foreground query (f, 5) and pair (f, n, 14); overlaps (f, n)."""
    count, masks, points = len(queries.heat), queries.masks, queries.points
    area = masks.sum((1, 2)) + 1
    common = masks[:count].flatten(1) @ masks.flatten(1).T
    share_of_own, share_of_other = common / area[:count, None], common / area

    offsets, spreads = [], []
    for axis, profile in enumerate((masks.sum(1), masks.sum(2))):
        along = (torch.arange(profile.shape[1], device=masks.device) + 0.5) * STRIDE
        middle = profile @ along / area
        offsets.append(points[:, axis] - middle[:count, None])
        spreads.append((profile * (along - middle[:, None]) ** 2).sum(1) / area + STRIDE**2)
    # How far each prompt is from the middle of a foreground query's mask, in that mask's own size.
    distance = sum(o**2 / s[:count, None] for o, s in zip(offsets, spreads, strict=True))
    central = torch.exp(-torch.as_tensor(distance) / 2)
    covers = sample_at(masks[:, None], points)[:, 0]
    nearest = (-torch.cdist(points[:count], points) / HEAT_STRIDE).softmax(0)

    clicked = (torch.arange(len(masks), device=masks.device) >= count).float()
    heat_margin = functional.pad(
        queries.heat[None] - queries.heat[:, None], (0, len(masks) - count)
    )
    pair_features = torch.stack(
        [share_of_own, share_of_other, central, covers[:count], covers[:, :count].T, nearest], -1
    )
    rivals = (1 - clicked) * (1 - torch.eye(count, len(masks), device=masks.device))
    pairs = [
        pair_features * clicked[:, None],
        pair_features * rivals[..., None],
        torch.stack([(4 * heat_margin).tanh(), clicked.expand_as(heat_margin)], -1),
    ]
    size = area[:count].log() - 5
    compactness = size - (spreads[0] + spreads[1])[:count].log() + 6
    own = [queries.heat, 4 * share_of_own.diagonal() - 3, size, compactness, 2 * central.diagonal()]
    return (
        torch.stack(own, 1),
        3 * torch.cat(pairs, -1),
        torch.maximum(share_of_own, share_of_other),
    )


def peaks(heat: Tensor, limit: int = FOREGROUND_QUERIES) -> Tensor:
    """The heat map's local maxima (n, 2), in the encoder's pixels, the highest first."""
    top = functional.max_pool2d(heat[None], 3, 1, 1)[0]
    cells = ((heat == top) & (heat.sigmoid() > MIN_HEAT)).nonzero()
    order = heat[cells[:, 0], cells[:, 1]].argsort(descending=True, stable=True)[:limit]
    return (cells[order].flip(1) + 0.5) * HEAT_STRIDE


def sample_at(maps: Tensor, points: Tensor, stride: int = STRIDE) -> Tensor:
    """Sample maps (n, channels, h, w) at points (p, 2) in encoder pixels: (n, channels, p)."""
    size = points.new_tensor(maps.shape[:1:-1]) * stride
    grid = (points / size * 2 - 1).expand(len(maps), 1, -1, 2)
    return functional.grid_sample(maps, grid, padding_mode="border", align_corners=False)[:, :, 0]


def _block(before: int, after: int, size: int = 3) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(before, after, size, padding=size // 2), _ChannelNorm(after), nn.GELU()
    )


class _ChannelNorm(nn.LayerNorm):
    """Normalises each cell alone, so a small crop and a whole frame are treated alike."""

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)


def _doubled(maps: Tensor) -> Tensor:
    return functional.interpolate(maps, scale_factor=2, mode="bilinear")
