"""The geometry of endless rows, made one bay (a vine and the stretch around it) at a time."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from vine_seg_ros.core.arrays import Array
from vine_seg_ros.frames.vines import DIAMETER_HEIGHT
from vine_seg_ros.simulation.appearance import colour, make_appearance

CORNERS = 10  # every flat shape has this many, so that a frame's shapes project as one array
LEAF = np.array([1, 0.65, 0.95, 0.65, 0.8, 0.25, 0.8, 0.65, 0.95, 0.65])  # radius at each corner
KNOTS = 24  # points along a tube


@dataclass(frozen=True, eq=False)
class Tube:
    """A trunk, a post or a stake, as circles along an upright axis."""

    axis: Array  # (KNOTS, 3), from the ground up
    radii: Array
    colour: Array
    roughness: float  # how strongly bark's grain shows
    is_trunk: bool = False

    @property
    def diameter(self) -> float:
        """Metres, at `DIAMETER_HEIGHT`."""
        return 2 * float(np.interp(DIAMETER_HEIGHT, self.axis[:, 2], self.radii))


@dataclass(frozen=True, eq=False)
class Bay:
    """One stretch of a row: tubes, and flat polygons for leaves, weeds, canes, wire and hose."""

    tubes: list[Tube]
    shapes: Array  # (n, CORNERS, 3)
    colours: Array  # (n, 3)


class Vineyard:
    """Row r runs along y = r × `row_spacing`; its bay i is centred on x = i × `vine_spacing`."""

    def __init__(self, seed: int) -> None:
        rng = np.random.default_rng(seed)
        self.seed = seed
        self.appearance = make_appearance(rng)
        self.row_spacing = rng.uniform(2.0, 2.8)
        self.vine_spacing = rng.uniform(0.8, 1.3)
        self.head_height = rng.uniform(0.55, 0.95)
        self.hose_height = rng.uniform(0.25, 0.55)
        self.radius = np.exp(rng.uniform(np.log(0.012), np.log(0.045)))
        self.bend = rng.uniform(0.01, 0.06)
        self.leaves = int(rng.uniform(0, 40) if rng.random() < 0.15 else rng.uniform(250, 600))
        self.weeds = int(rng.uniform(0, 1) ** 2 * 160)
        self.staked = rng.random() < 0.3
        self.bays_per_post = int(rng.integers(3, 7))
        self.bay = lru_cache(maxsize=512)(self._make_bay)

    def _make_bay(self, row: int, index: int) -> Bay:
        rng = np.random.default_rng([self.seed, row % 2**32, index % 2**32])
        centre = np.array([index * self.vine_spacing, row * self.row_spacing, 0.0])
        along = np.array([self.vine_spacing / 2, 0, 0])
        tubes, flat = [], [self._weeds(rng, centre)]
        if rng.random() > 0.06:  # some vines have died
            trunk = self._trunk(rng, centre)
            tubes.append(trunk)
            flat += [self._canes(rng, trunk), self._leaves(rng, centre)]
        if self.staked:
            stake = centre + np.array([rng.uniform(0.04, 0.09), 0.03, 0])
            tubes.append(self._post(rng, stake, 1.2, 0.005))
        if index % self.bays_per_post == 0:
            post = centre + along * rng.uniform(0.4, 1)
            tubes.append(self._post(rng, post, 1.9, rng.uniform(0.02, 0.045)))
        for height, radius, shade in (
            (self.hose_height, 0.009, 28),
            (self.head_height, 0.002, 150),
        ):
            path = np.linspace(centre - along, centre + along, 9) + np.array([0, -0.06, height])
            path[:, 2] -= 2 * radius * np.sin(np.linspace(0, np.pi, 9))
            flat.append(_strand(path, np.array([0, 0, radius]), np.full(3, shade)))
        shapes, colours = (
            np.concatenate(part).astype(np.float32) for part in zip(*flat, strict=True)
        )
        return Bay(tubes, shapes, colours)

    def _trunk(self, rng: np.random.Generator, centre: Array) -> Tube:
        up = np.linspace(0, 1, KNOTS)
        waves = np.sin(up[:, None] * rng.uniform(2, 5) * [1, 1.9, 3.7] + rng.uniform(0, 7, 3))
        sway = waves @ (rng.normal(0, self.bend, (3, 2)) * [[1], [0.4], [0.12]])
        sway += up[:, None] * rng.normal(0, [2.2 * self.bend, self.bend])
        axis = np.column_stack([sway - sway[0], up * self.head_height * rng.uniform(0.92, 1.05)])
        flare = 1 + 0.3 * np.exp(-up * 10) + rng.uniform(0, 0.5) * np.exp((up - 1) * 8)
        radii = self.radius * np.exp(rng.normal(0, 0.25)) * flare * rng.normal(1, 0.05, KNOTS)
        base = centre + np.append(rng.normal(0, [0.06, 0.02]), 0)
        return Tube(
            axis + base,
            radii,
            self.appearance.bark * rng.uniform(0.75, 1.25),
            rng.uniform(0.18, 0.4),
            True,
        )

    def _post(self, rng: np.random.Generator, base: Array, height: float, radius: float) -> Tube:
        axis = np.linspace(base, base + np.append(rng.normal(0, 0.03, 2), height), KNOTS)
        return Tube(
            axis,
            np.full(KNOTS, radius),
            self.appearance.post * rng.uniform(0.8, 1.1),
            rng.uniform(0.01, 0.08),
        )

    def _canes(self, rng: np.random.Generator, trunk: Tube) -> tuple[Array, Array]:
        """The two arms along the wire, and the shoots that rise from them."""
        strands = []
        for side in (-1, 1):
            arm = trunk.axis[-1] + np.linspace(
                [0, 0, 0], [side * self.vine_spacing / 2, 0, 0.05], 7
            )
            arm[1:, 2] += rng.normal(0, 0.012, 6)
            strands.append(
                _strand(arm, np.array([0, 0, trunk.radii[-1] * 0.5]), trunk.colour * 0.8)
            )
            for start in arm[1::2]:
                shoot = start + np.cumsum(rng.normal([0, 0, 0.25], 0.05, (4, 3)), axis=0)
                strands.append(
                    _strand(np.vstack([start, shoot]), np.array([0.003, 0.003, 0]), trunk.colour)
                )
        shapes, colours = zip(*strands, strict=True)
        return np.concatenate(shapes), np.concatenate(colours)

    def _leaves(self, rng: np.random.Generator, centre: Array) -> tuple[Array, Array]:
        count = self.leaves
        rise = rng.uniform(0, 1, count)
        droop = rng.exponential(0.07, count)
        offsets = [
            rng.uniform(-0.6, 0.6, count) * self.vine_spacing,
            rng.normal(0, 0.13, count),
            self.head_height + 0.05 + rise - droop,
        ]
        angles = np.linspace(0, 2 * np.pi, CORNERS, endpoint=False)
        outline = LEAF[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
        planes = np.linalg.svd(rng.normal(0, [1, 0.7, 1], (count, 2, 3)), full_matrices=False)[2]
        shapes = outline @ planes * rng.uniform(0.04, 0.09, (count, 1, 1))
        light = np.exp(rng.normal(0, 0.35, count)) * (0.55 + 0.4 * rise + 1.5 * np.abs(offsets[1]))
        colours = self.appearance.leaf * light[:, None] * rng.normal(1, 0.07, (count, 3))
        return shapes + (centre + np.column_stack(offsets))[:, None], colours

    def _weeds(self, rng: np.random.Generator, centre: Array) -> tuple[Array, Array]:
        count = self.weeds
        roots = centre + rng.normal(0, [self.vine_spacing / 2, 0.2, 0], (count, 3))
        tips = roots + rng.normal([0, 0, 1], [0.35, 0.35, 0.2], (count, 3)) * rng.gamma(
            3, 0.035, (count, 1)
        )
        dry = colour(rng, (35, 55), (0.2, 0.5), (0.5, 0.85))
        colours = np.where(rng.random((count, 1)) < 0.25, dry, self.appearance.weed)
        return _ribbons(roots, tips, np.array([0.003, 0.003, 0])), colours * rng.uniform(
            0.6, 1.4, (count, 1)
        )


def _ribbons(starts: Array, ends: Array, half_width: Array) -> Array:
    """Straight strips from `starts` to `ends`, as polygons (n, CORNERS, 3)."""
    middle = np.linspace(starts, ends, CORNERS // 2, axis=1)
    return np.concatenate([middle + half_width, middle[:, ::-1] - half_width], axis=1)


def _strand(path: Array, half_width: Array, shade: Array) -> tuple[Array, Array]:
    """The polygons and colours of a strip along a polyline."""
    return _ribbons(path[:-1], path[1:], half_width), np.tile(shade, (len(path) - 1, 1))
