"""The measurement model: from masks and depth to an observation of each trunk's base.

Everything is in the robot frame, where z is up, and all n instances are measured at once.

1. A mask is sampled at `SLICES` image rows. Each slice gives a ray through its middle, and the
   half angle θ between its edges.
2. A slice's horizontal distance d is read from depth along that ray. With too little depth, all
   slices get the distance at which the lowest ray meets the ground plane z = 0.
3. d is that of the bark. A circle that subtends 2θ has its centre at D = d / (1 - sin θ), and the
   diameter 2 D sin θ.
4. The base is where a weighted least-squares line through the low slices' centres meets the
   ground. The diameter is a weighted mean of the slices near `DIAMETER_HEIGHT`.

`_covariances` has the error model.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from vine_seg_ros.core.arrays import Array
from vine_seg_ros.core.pixels import metres
from vine_seg_ros.frames.camera_state import CameraState
from vine_seg_ros.frames.instances import Instances
from vine_seg_ros.frames.vines import DIAMETER_HEIGHT
from vine_seg_ros.geometry.camera_model import PIXEL_CENTRE

SLICES = 16
SLICE_FRACTIONS = np.linspace(0, 1, SLICES)  # of the way down a trunk
BORDER = 3  # pixels; a trunk that ends this close to the image's edge goes on beyond it
MIN_DEPTH_SAMPLES = 3  # on a trunk, and on the ground beside it

# Metres
MAX_RANGE = 6.0
DEPTH_TOLERANCE = 0.15  # by which a slice may be nearer or farther than its trunk
GROUND_OFFSETS = np.array([-0.25, -0.2, -0.15, -0.1, 0.1, 0.15, 0.2, 0.25])  # sideways from a foot
GROUND_TOLERANCE = 1.0  # by which a sample of the ground may be nearer or farther than the trunk
HIDDEN_HEIGHT = 0.08  # a base counts as hidden if the mask ends this far above the ground

# Standard deviations, in metres unless they say otherwise
CENTRE_ERROR = 0.014  # of a mask's middle
UNMASKED_ERROR = 0.06  # of a box's middle
PIXEL_ERROR = 1.0  # pixels
DEPTH_ERROR = 0.004  # at 1 m; a stereo camera's grows with the square of the distance
BLEED_ERROR = 1.0  # as a fraction of the distance, for a trunk that is 1/640 of the image wide
LEAN_ERROR = 0.2  # sideways, for each metre between the ground and the lowest slice
FOOT_ERROR = 0.02  # of the height at which a mask ends
TILT_ERROR = 0.005  # radians, of the camera
GROUND_ERROR = 0.01  # of the ground's height

_SIDES = np.array([[-1], [1]])


@dataclass(frozen=True, eq=False)
class Observations:
    """One frame's measurements in the robot frame, in metres, with a row for each instance."""

    valid: Array  # bool (n,); the other rows have no usable position
    bases: Array  # (n, 3)
    covariances: Array  # (n, 3, 3) of the bases
    diameters: Array  # (n,); NaN without a mask
    diameter_weights: Array  # (n,), for averaging over frames
    centre_lines: Array  # (n, SLICES, 3), from the top down
    base_outside: Array  # bool (n,): whether the base is beyond the image's edge
    from_depth: Array  # bool (n,); the others are from the ground plane
    rays: Array  # (n, SLICES, 3) from the camera to the centre line, of horizontal length 1


def observe(found: Instances, camera_state: CameraState) -> Observations:
    """Measure every instance. One without a mask is taken to run down the middle of its box."""
    rows, middles, half_widths, masked = _slices(found)
    camera, count = camera_state.camera_in_robot, len(found)
    origin, (height, width) = camera[:3, 3], found.shape
    lefts, rights = middles - half_widths, middles + half_widths
    pixels = np.empty((2, count, SLICES, 2))
    pixels[..., 1], pixels[0, ..., 0], pixels[1, ..., 0] = rows, lefts, rights
    left, right = camera_state.camera_model.rays(pixels) @ camera[:3, :3].T
    rays = (left + right) / 2
    per_depth = np.hypot(rays[..., 0], rays[..., 1])  # horizontal metres for each metre of depth
    sines = (right[..., 0] * left[..., 1] - right[..., 1] * left[..., 0]) / (2 * per_depth**2)
    sines = np.minimum(np.abs(sines), 0.5) * masked[:, None]  # sin θ, for small angles
    rays /= per_depth[..., None]

    x1, _, x2, y2 = found.bounds.T
    foot = middles[:, -1] + half_widths[:, -1] * _SIDES
    outside = (y2 > height - BORDER) | (foot[0] < BORDER) | (foot[1] > width - BORDER)
    with np.errstate(all="ignore"):  # NaN stands for unknown
        on_plane = origin[2] / -rays[:, -1, 2]
        on_plane[outside | ~(on_plane > 0)] = np.nan
        distances, weights = np.repeat(on_plane[:, None], SLICES, 1), np.ones((count, SLICES))
        from_depth, ground = np.zeros(count, bool), np.zeros(count)
        if camera_state.depth is not None:
            # The middle alone, since at its edges a trunk's depth bleeds into what is behind.
            sampled = metres(camera_state.depth[rows.astype(int), middles.astype(int)]) * per_depth
            typical = _quantile(sampled, 0.4)[:, None]
            inliers = np.abs(sampled - typical) < DEPTH_TOLERANCE + 2 * DEPTH_ERROR * typical**2
            from_depth = inliers.sum(1) >= MIN_DEPTH_SAMPLES
            distances[from_depth] = np.where(inliers, sampled, typical)[from_depth]
            weights[from_depth] = inliers[from_depth] + 0.01
            measured = _ground_heights(camera_state, rows[:, -1], middles[:, -1], typical[:, 0])
            # z = 0 cannot be the ground if the camera itself is that low.
            assumed = 0.0 if origin[2] > HIDDEN_HEIGHT else np.nan
            ground = np.where(from_depth & np.isfinite(measured), measured, assumed)

        distances /= 1 - sines  # from the bark to the centre line
        lines = origin + rays * distances[..., None]
        heights = lines[..., 2] - ground[:, None]
        bases = _extend_to_ground(lines, heights, weights)
        bases[:, 2] = ground

        # A Gaussian window around the diameter's height, without slices that the image's edge cuts
        window = np.exp(-(((heights - DIAMETER_HEIGHT) / 0.12) ** 2)) + 1e-6
        window *= (lefts > 1) & (rights < width - 1)
        window /= (support := window.sum(1))[:, None]
        diameters = (
            2 * (sines * distances * window).sum(1) * _lean_cosine(rays, distances, heights, window)
        )

        distance, unseen = distances[:, -1], np.abs(heights[:, -1])
        # The thinner a trunk is in the image, the more of the background is in its depth.
        bleed = BLEED_ERROR * distance / (2 * half_widths.mean(1) * 640 / width) ** 2
        depth_variance = np.where(from_depth, (DEPTH_ERROR * distance**2) ** 2 + bleed**2, np.nan)
        covariances = _covariances(
            camera_state, rays[:, -1], distance, unseen, depth_variance, masked
        )
        valid = (distance < MAX_RANGE) & np.isfinite(bases.sum(1)) & (x2 > x1)
        diameter_weights = np.where(masked & (diameters > 0), support / distance**2, 0)
    diameters[~(diameter_weights > 0)] = np.nan
    return Observations(
        valid, bases, covariances, diameters, diameter_weights, lines, outside, from_depth, rays
    )


def _slices(found: Instances) -> tuple[Array, Array, Array, Array]:
    """Each slice's y, middle x and half width in pixels (n, SLICES); and who has a mask (n,)."""
    bounds = np.minimum(found.bounds, np.array(found.shape[::-1] * 2) - (1, 1, 0, 0))
    size = np.maximum(bounds[:, 2:] - bounds[:, :2], 1)
    rows = SLICE_FRACTIONS * (size[:, 1:] - 1)
    widths = np.repeat(size[:, :1], SLICES, 1)
    moments, masked = widths * (widths - 1) / 2, np.zeros(len(found), bool)  # sums of columns
    for index, patch in enumerate(found.patches):
        if patch is not None and patch.size:
            counts = cv2.reduce(patch.view(np.uint8), 1, cv2.REDUCE_SUM, dtype=cv2.CV_32S)[:, 0]
            if len(filled := counts.nonzero()[0]):
                rows[index] = chosen = filled[(SLICE_FRACTIONS * (len(filled) - 1)).astype(int)]
                widths[index], masked[index] = counts[chosen], True
                moments[index] = patch[chosen] @ np.arange(patch.shape[1], dtype=float)
    middles = moments / widths + bounds[:, :1] + PIXEL_CENTRE
    return rows + bounds[:, 1:2] + PIXEL_CENTRE, middles, widths / 2, masked


def _quantile(values: Array, fraction: float) -> Array:
    """A quantile of each row's finite values; NaN for a row that has too few."""
    counts = np.isfinite(values).sum(1)
    chosen = np.sort(values, 1)[np.arange(len(values)), (counts * fraction).astype(int)]
    return np.where(counts >= MIN_DEPTH_SAMPLES, chosen, np.nan)


def _lean_cosine(rays: Array, distances: Array, heights: Array, weights: Array) -> Array:
    """The cosine of each trunk's lean across the view. A horizontal slice is too wide by that.

    The lean's tangent is the weighted regression slope of sideways offset on height.
    """
    sideways = (rays[..., 0] * rays[:, -1:, 1] - rays[..., 1] * rays[:, -1:, 0]) * distances
    centred = heights - (heights * weights).sum(1, keepdims=True)
    weighted = weights * centred
    tangent = (weighted * sideways).sum(1) / ((weighted * centred).sum(1) + 1e-4)
    cosine: Array = 1 / np.hypot(1, tangent)
    return cosine


def _ground_heights(
    camera_state: CameraState, rows: Array, columns: Array, distances: Array
) -> Array:
    """The ground's z at each foot, from depth to either side and a little below it; or NaN.

    It is a low quantile of the samples, since weeds only ever raise them.
    """
    assert camera_state.depth is not None
    (height, width), camera = camera_state.depth.shape, camera_state.camera_in_robot
    scale = camera_state.camera_model.focal[0] / np.fmax(distances, 0.1)[:, None]  # pixels a metre
    pixels = np.empty((len(rows), len(GROUND_OFFSETS), 2))
    pixels[..., 0] = np.minimum(np.maximum(columns[:, None] + GROUND_OFFSETS * scale, 0), width - 1)
    pixels[..., 1] = np.minimum(rows[:, None] + HIDDEN_HEIGHT * scale, height - 1)
    x, y = pixels.astype(int).transpose(2, 0, 1)
    points = camera_state.camera_model.rays(pixels) @ camera[:3, :3].T
    points *= metres(camera_state.depth[y, x])[..., None]
    close = np.abs(np.hypot(points[..., 0], points[..., 1]) - distances[:, None]) < GROUND_TOLERANCE
    heights: Array = _quantile(np.where(close, points[..., 2], np.nan), 0.3) + camera[2, 3]
    return heights


def _extend_to_ground(lines: Array, heights: Array, weights: Array) -> Array:
    """Each centre line's point (n, 3) at height 0, by a weighted regression on height.

    Weights fall by a factor of e for each 0.1 m above the lowest slice. A ridge term pulls the
    line towards the vertical when the slices span little height.
    """
    weights = weights * np.exp(np.minimum((heights[:, -1:] - heights) / 0.1, 0))
    weights /= weights.sum(1, keepdims=True)
    mean = (heights * weights).sum(1, keepdims=True)
    centred = heights - mean
    slope_weights = weights * centred / ((weights * centred**2).sum(1, keepdims=True) + 0.04**2)
    bases: Array = ((weights - mean * slope_weights)[:, None] @ lines)[:, 0]
    return bases


def _covariances(
    camera_state: CameraState,
    rays: Array,
    distances: Array,
    unseen: Array,
    depth_variance: Array,
    masked: Array,
) -> Array:
    """Each base's covariance R (n, 3, 3), from its lowest slice's ray and horizontal distance.

    Its horizontal block is `radial` · u uᵀ + `isotropic` · I, where u is the horizontal unit vector
    towards the trunk; z is independent of it. `unseen` is the lowest slice's height above the
    ground. `depth_variance` is the radial variance, or NaN for a base from the ground plane.
    """
    isotropic = (
        np.where(masked, CENTRE_ERROR, UNMASKED_ERROR) ** 2
        + (LEAN_ERROR * unseen) ** 2
        + (PIXEL_ERROR * distances / camera_state.camera_model.focal[0]) ** 2
    )
    vertical = GROUND_ERROR**2 + (TILT_ERROR * distances) ** 2
    # On the ground plane, an error in height moves the base by that error over the ray's slope.
    plane_variance = (vertical + FOOT_ERROR**2) / rays[:, 2] ** 2
    radial = np.where(depth_variance >= 0, depth_variance, plane_variance)
    covariances = np.zeros((len(rays), 3, 3))
    covariances[:, :2, :2] = rays[:, :2, None] * rays[:, None, :2] * radial[:, None, None]
    covariances[:, 0, 0] += isotropic
    covariances[:, 1, 1] += isotropic
    covariances[:, 2, 2] = vertical
    return covariances
