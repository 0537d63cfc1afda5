"""Photometric augmentation: changes of light, colour and focus, which leave the labels true."""

import cv2
import numpy as np

from vine_seg_ros.core.arrays import Image


def cast_shadow(rng: np.random.Generator, image: Image) -> Image:
    """Soft, dark streaks at any angle, as posts, trunks and leaves cast them."""
    side = 48  # the shade is drawn small, and enlarging it blurs its edges
    shade = np.full((side, side), 255, np.uint8)
    for _ in range(rng.integers(1, 6)):
        start = rng.integers(0, side, 2)
        end = start + rng.normal(0, (side / 2, side / 5)).astype(int)
        darkness, thickness = int(rng.integers(60, 180)), int(rng.integers(1, 7))
        cv2.line(shade, start.tolist(), end.tolist(), darkness, thickness, cv2.LINE_AA)
    light = cv2.cvtColor(cv2.resize(shade, image.shape[1::-1]), cv2.COLOR_GRAY2BGR)
    return cv2.multiply(image, light, scale=1 / 255)


def relight(rng: np.random.Generator, image: Image) -> Image:
    """Another camera on another day: colour, exposure, white balance, haze, blur and noise."""
    levels = np.arange(256, dtype=np.float32)
    hue = (levels + rng.normal(0, 3)) % 180
    saturation = levels * (0 if rng.random() < 0.03 else np.exp(rng.normal(-0.1, 0.35)))
    table = np.dstack([hue, np.minimum(saturation, 255), levels]).astype(np.uint8)
    image = cv2.cvtColor(cv2.LUT(cv2.cvtColor(image, cv2.COLOR_BGR2HSV), table), cv2.COLOR_HSV2BGR)

    gain = np.exp(rng.normal(-0.05, 0.25) + rng.normal(0, 0.06, 3))
    curve = (levels[None, :, None] / 255) ** np.exp(rng.normal(0, 0.3)) * gain
    haze = rng.uniform(0, 0.4) if rng.random() < 0.25 else 0
    image = cv2.LUT(
        image, np.clip((curve * (1 - haze) + 0.7 * haze) * 255, 0, 255).astype(np.uint8)
    )

    lens = rng.random()
    if lens < 0.2:
        image = cv2.GaussianBlur(image, (5, 5), rng.uniform(0.5, 1.5))
    elif lens < 0.3:
        image = cv2.blur(image, (int(rng.choice([3, 5])), 1))  # driving past
    if rng.random() < 0.15:
        spread = int(rng.integers(4, 24))
        grain = np.frombuffer(rng.bytes(image.size), np.uint8).reshape(image.shape)
        image = cv2.addWeighted(image, 1, grain, spread / 255, -spread / 2)
    return image
