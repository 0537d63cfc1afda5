"""Where one frame's trunks stand, in the robot's frame. All of them are measured at once.

A trunk is cut into level slices. Depth, or else the ground below its lowest slice, gives each
slice's distance; a line through the low ones leads to the base.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from vine_seg_ros.core.arrays import Array
from vine_seg_ros.core.pixels import metres
from vine_seg_ros.frames.camera_state import CameraState
from vine_seg_ros.frames.instances import Instances
from vine_seg_ros.frames.vines import DIAMETER_HEIGHT

SLICES = 16
SHARES = np.linspace(0, 1, SLICES)  # of the way down a trunk
EDGE = 3  # pixels; a trunk that ends this close to the frame's border goes on beyond it
FARTHEST = 6.0  # metres
LEAST_DEPTHS = 3  # of a trunk's slices, and of the ground beside it
TOLERANCE = 0.15  # metres by which a slice may be nearer or farther than its trunk
BESIDE = np.array([-0.25, -0.2, -0.15, -0.1, 0.1, 0.15, 0.2, 0.25])  # metres, to look for ground
GROUND_WITHIN = 1.0  # metres of the trunk
HIDDEN = 0.08  # metres between the ground and the lowest that is seen of a trunk

# Standard deviations, in metres unless it says otherwise.
CENTRE_ERROR = 0.014
UNMASKED_ERROR = 0.06
PIXEL_ERROR = 1.0
DEPTH_ERROR = 0.004  # at 1 m, growing with the square
BLEED_ERROR = (
    1.0  # as a share of the distance, for a trunk one pixel in 640 wide; inversely squared
)
LEAN = 0.2  # sideways, for each metre of trunk that is not seen
FOOT_ERROR = 0.02  # in the height at which a mask ends
TILT_ERROR = 0.005  # radians, of the camera
GROUND_ERROR = 0.01


@dataclass(frozen=True, eq=False)
class Located:
    """A row for each instance. Only the rows that are `known` mean anything."""

    known: Array
    bases: Array
    covariances: Array
    diameters: Array  # NaN without a mask
    diameter_weights: Array
    centre_lines: Array  # (n, SLICES, 3), from the top down
    outside: Array  # whether the base is beyond the frame's border
    by_depth: Array
    rays: Array  # (n, SLICES, 3) to the centre line, scaled to a level distance of 1


def locate(found: Instances, camera_state: CameraState) -> Located:
    """Measure every instance. One without a mask is taken to be the middle of its box."""
    rows, middles, halves, masked = _slices(found)
    origin, count = camera_state.camera_in_robot[:3, 3], len(found)
    pixels = np.empty((2, count, SLICES, 2))
    pixels[..., 1], pixels[0, ..., 0], pixels[1, ..., 0] = rows, middles - halves, middles + halves
    left, right = camera_state.camera_model.rays(pixels) @ camera_state.camera_in_robot[:3, :3].T
    rays = (left + right) / 2
    reach = np.hypot(rays[..., 0], rays[..., 1])  # level distance, for each metre of depth
    sines = (right[..., 0] * left[..., 1] - right[..., 1] * left[..., 0]) / (2 * reach**2)
    sines = np.minimum(np.abs(sines), 0.5) * masked[:, None]  # of half the angle that a slice fills
    rays /= reach[..., None]

    x1, _, x2, y2 = found.bounds.T
    foot = middles[:, -1] + halves[:, -1] * _SIDES
    outside = (y2 > found.shape[0] - EDGE) | (foot[0] < EDGE) | (foot[1] > found.shape[1] - EDGE)
    with np.errstate(all="ignore"):
        on_ground = origin[2] / -rays[:, -1, 2]
        on_ground[outside | ~(on_ground > 0)] = np.nan
        distances, weights = np.repeat(on_ground[:, None], SLICES, 1), np.ones((count, SLICES))
        by_depth, ground = np.zeros(count, bool), np.zeros(count)
        if camera_state.depth is not None:
            # The middle alone, since at its edges a trunk's depth bleeds into what is behind.
            seen = metres(camera_state.depth[rows.astype(int), middles.astype(int)]) * reach
            typical = _quantile(seen, 0.4)[:, None]
            agree = np.abs(seen - typical) < TOLERANCE + 2 * DEPTH_ERROR * typical**2
            by_depth = agree.sum(1) >= LEAST_DEPTHS
            distances[by_depth] = np.where(agree, seen, typical)[by_depth]
            weights[by_depth] = agree[by_depth] + 0.01
            beside = _ground_beside(camera_state, rows[:, -1], middles[:, -1], typical[:, 0])
            unmeasured = 0.0 if origin[2] > HIDDEN else np.nan  # or the plane cannot be the ground
            ground = np.where(by_depth & np.isfinite(beside), beside, unmeasured)

        distances /= 1 - sines  # from the bark to the centre line
        lines = origin + rays * distances[..., None]
        heights = lines[..., 2] - ground[:, None]
        bases, unseen = _feet(lines, heights, weights)
        bases[:, 2] = ground

        near = np.exp(-(((heights - DIAMETER_HEIGHT) / 0.12) ** 2)) + 1e-6
        near *= (middles - halves > 1) & (middles + halves < found.shape[1] - 1)
        near /= (evidence := near.sum(1))[:, None]
        diameters = (
            2 * (sines * distances * near).sum(1) * _uprightness(rays, distances, heights, near)
        )
        distance = distances[:, -1]
        bleed = BLEED_ERROR * distance / (2 * halves.mean(1) * 640 / found.shape[1]) ** 2
        ranging = np.where(by_depth, (DEPTH_ERROR * distance**2) ** 2 + bleed**2, np.nan)
        covariances = _covariances(camera_state, rays[:, -1], distance, unseen, ranging, masked)
        known = (distance < FARTHEST) & np.isfinite(bases.sum(1)) & (x2 > x1)
        weight = np.where(masked & (diameters > 0), evidence / distance**2, 0)
    diameters[~(weight > 0)] = np.nan
    return Located(known, bases, covariances, diameters, weight, lines, outside, by_depth, rays)


_SIDES = np.array([[-1], [1]])


def _slices(found: Instances) -> tuple[Array, Array, Array, Array]:
    """The row, middle and half width of each slice, in pixels; and which instances have a mask."""
    bounds = np.minimum(found.bounds, np.array(found.shape[::-1] * 2) - (1, 1, 0, 0))
    size = np.maximum(bounds[:, 2:] - bounds[:, :2], 1)
    rows = SHARES * (size[:, 1:] - 1)
    widths = np.repeat(size[:, :1], SLICES, 1)
    moments, masked = widths * (widths - 1) / 2, np.zeros(len(found), bool)
    for index, patch in enumerate(found.patches):
        if patch is not None and patch.size:
            counts = cv2.reduce(patch.view(np.uint8), 1, cv2.REDUCE_SUM, dtype=cv2.CV_32S)[:, 0]
            if len(filled := counts.nonzero()[0]):
                rows[index] = chosen = filled[(SHARES * (len(filled) - 1)).astype(int)]
                widths[index], masked[index] = counts[chosen], True
                moments[index] = patch[chosen] @ np.arange(patch.shape[1], dtype=float)
    return rows + bounds[:, 1:2] + 0.5, moments / widths + bounds[:, :1] + 0.5, widths / 2, masked


def _quantile(values: Array, share: float) -> Array:
    """Of each row's numbers; NaN if it has too few."""
    counts = np.isfinite(values).sum(1)
    chosen = np.sort(values, 1)[np.arange(len(values)), (counts * share).astype(int)]
    return np.where(counts >= LEAST_DEPTHS, chosen, np.nan)


def _uprightness(rays: Array, distances: Array, heights: Array, weights: Array) -> Array:
    """The cosine of each trunk's lean across the view, by which a level slice is too wide."""
    aside = (rays[..., 0] * rays[:, -1:, 1] - rays[..., 1] * rays[:, -1:, 0]) * distances
    spread = heights - (heights * weights).sum(1, keepdims=True)
    weighted = weights * spread
    lean = (weighted * aside).sum(1) / ((weighted * spread).sum(1) + 1e-4)
    cosine: Array = 1 / np.hypot(1, lean)
    return cosine


def _ground_beside(
    camera_state: CameraState, rows: Array, columns: Array, distances: Array
) -> Array:
    """The height of the ground to either side of each foot. Weeds only ever raise it."""
    assert camera_state.depth is not None
    height, width = camera_state.depth.shape
    scale = camera_state.camera_model.focal[0] / np.fmax(distances, 0.1)[:, None]
    pixels = np.empty((len(rows), len(BESIDE), 2))
    pixels[..., 0] = np.minimum(np.maximum(columns[:, None] + BESIDE * scale, 0), width - 1)
    pixels[..., 1] = np.minimum(rows[:, None] + HIDDEN * scale, height - 1)
    x, y = pixels.astype(int).transpose(2, 0, 1)
    points = camera_state.camera_model.rays(pixels) @ camera_state.camera_in_robot[:3, :3].T
    points *= metres(camera_state.depth[y, x])[..., None]
    close = np.abs(np.hypot(points[..., 0], points[..., 1]) - distances[:, None]) < GROUND_WITHIN
    lowest: Array = (
        _quantile(np.where(close, points[..., 2], np.nan), 0.3) + camera_state.camera_in_robot[2, 3]
    )
    return lowest


def _feet(lines: Array, heights: Array, weights: Array) -> tuple[Array, Array]:
    """Where a line through the low slices meets the ground, and how far down it had to go."""
    weights = weights * np.exp(np.minimum((heights[:, -1:] - heights) / 0.1, 0))
    weights /= weights.sum(1, keepdims=True)
    middle = (heights * weights).sum(1, keepdims=True)
    spread = heights - middle
    # The constant pulls a line that rests on little towards the vertical.
    slopes = weights * spread / ((weights * spread**2).sum(1, keepdims=True) + 0.04**2)
    return ((weights - middle * slopes)[:, None] @ lines)[:, 0], np.abs(heights[:, -1])


def _covariances(
    camera_state: CameraState,
    rays: Array,
    distances: Array,
    unseen: Array,
    ranging: Array,
    masked: Array,
) -> Array:
    """`ranging` is the variance of each distance by depth, or NaN without."""
    level = (np.where(masked, CENTRE_ERROR, UNMASKED_ERROR) ** 2 + (LEAN * unseen) ** 2) + (
        PIXEL_ERROR * distances / camera_state.camera_model.focal[0]
    ) ** 2
    height = GROUND_ERROR**2 + (TILT_ERROR * distances) ** 2
    # Without depth, an error in height moves the base along a ray that grazes the ground.
    along = np.where(ranging >= 0, ranging, (height + FOOT_ERROR**2) / rays[:, 2] ** 2)
    covariances = np.zeros((len(rays), 3, 3))
    covariances[:, :2, :2] = rays[:, :2, None] * rays[:, None, :2] * along[:, None, None]
    covariances[:, 0, 0] += level
    covariances[:, 1, 1] += level
    covariances[:, 2, 2] = height
    return covariances
