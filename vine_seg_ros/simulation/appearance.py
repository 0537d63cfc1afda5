"""A vineyard's random colours, light and textures."""

import colorsys
from dataclasses import dataclass

import cv2
import numpy as np

from vine_seg_ros.core.arrays import Array

TILE = 768  # pixels across the ground texture, which repeats once per row


@dataclass(frozen=True, eq=False)
class Appearance:
    """One vineyard's materials. Colours are float BGR, 0 to 255."""

    sky: Array
    leaf: Array
    weed: Array
    stone: Array
    bark: Array
    post: Array
    sun: float  # -1 lights trunks from the left, 1 from the right
    grain: Array  # bark's texture: streaks along the second axis, around zero
    mottle: Array  # an isotropic texture, around zero
    ground: tuple[Array, ...]  # one tile: sharp, and blurred for the distance


def colour(rng: np.random.Generator, *ranges: tuple[float, float]) -> Array:
    """A random colour from ranges of hue (degrees), saturation and value (both 0 to 1)."""
    hue, saturation, value = (rng.uniform(*each) for each in ranges)
    return np.array(colorsys.hsv_to_rgb(hue / 360, saturation, value)[::-1], np.float32) * 255


def noise(rng: np.random.Generator, size: int, falloff: float, stretch: float = 1.0) -> Array:
    """A tileable texture with standard deviation 1; a greater `falloff` makes it smoother."""
    frequency = np.hypot(np.fft.fftfreq(size)[:, None] * stretch, np.fft.rfftfreq(size))
    spectrum = np.fft.rfft2(rng.standard_normal((size, size))) / (frequency + 4 / size) ** falloff
    texture = np.fft.irfft2(spectrum)
    return np.asarray((texture - texture.mean()) / texture.std(), np.float32)


def make_appearance(rng: np.random.Generator) -> Appearance:
    """Choose a soil, a season and a light at random."""
    weed = colour(rng, (45, 110), (0.3, 0.75), (0.3, 0.65))
    stone = colour(rng, (15, 45), (0.03, 0.4), (0.45, 0.9))
    return Appearance(
        sky=colour(rng, (200, 225), (0.0, 0.5), (0.8, 1.0)),
        leaf=colour(rng, (55, 125), (0.35, 0.8), (0.3, 0.7)),
        weed=weed,
        stone=stone,
        bark=colour(rng, (12, 40), (0.08, 0.45), (0.13, 0.55)),
        post=colour(rng, (20, 240), (0.0, 0.12), (0.3, 0.85))
        if rng.random() < 0.6
        else colour(rng, (20, 45), (0.15, 0.4), (0.45, 0.8)),
        sun=rng.uniform(-1, 1),
        grain=noise(rng, 256, rng.uniform(0.9, 1.4), stretch=rng.uniform(3, 8)),
        mottle=noise(rng, 256, 1.1),
        ground=_ground(rng, weed, stone),
    )


def _ground(rng: np.random.Generator, weed: Array, stone: Array) -> tuple[Array, ...]:
    soil = colour(rng, (12, 42), (0.12, 0.55), (0.35, 0.85))
    grassy = np.clip(noise(rng, TILE, 1.2) * 1.5 + rng.uniform(-4, 3), 0, 1)[..., None]
    tile = np.ascontiguousarray(soil * (1 - grassy) + weed * grassy, np.float32)
    for x, y, radius, shade in rng.uniform(0, 1, (int(rng.uniform(0, 1) ** 2 * 6000), 4)):
        centre, size = (int(x * TILE), int(y * TILE)), int(2 + 9 * radius**3)
        cv2.circle(tile, (centre[0] + 2, centre[1] + 2), size, (soil * 0.4).tolist(), -1)
        cv2.circle(tile, centre, size, (stone * (0.6 + 0.5 * shade)).tolist(), -1)

    across = np.cos((np.arange(TILE)[:, None] / TILE - rng.uniform(-0.2, 0.2)) * 2 * np.pi)
    shadow = np.clip(4 * (across + 0.35 * noise(rng, TILE, 1.6) - rng.uniform(0.3, 1)), 0, 1)
    light = (1 - rng.uniform(0, 0.7) * shadow) * (1 + rng.uniform(0.1, 0.3) * noise(rng, TILE, 0.8))
    tile = np.clip(tile * light[..., None], 0, 255).astype(np.uint8)
    return tile, cv2.GaussianBlur(tile, (0, 0), 2.5)
