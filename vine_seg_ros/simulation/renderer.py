"""Draws a vineyard as a camera sees it, with a depth buffer."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from vine_seg_ros.core.arrays import Array, Image
from vine_seg_ros.frames.instances import Instances
from vine_seg_ros.geometry.camera_model import PIXEL_CENTRE
from vine_seg_ros.simulation.appearance import TILE, Appearance
from vine_seg_ros.simulation.viewpoints import PosedCamera
from vine_seg_ros.simulation.vineyard import Bay, Tube, Vineyard

ROWS = range(-2, 3)
NEAREST, FARTHEST = 0.08, 16.0  # metres
BURIED = 0.08  # metres that a tube goes on below the ground
MIN_LABEL_HEIGHT = 30  # pixels; real training photos leave most far trunks out too
MIN_VISIBLE = 0.3  # of a trunk's pixels inside the frame, for it to be labelled


@dataclass(frozen=True, eq=False)
class Rendering:
    """A rendered frame and its ground truth."""

    image: Image
    depth: Array  # float32 metres along the optical axis; infinite in the sky
    trunks: Instances
    tubes: list[Tube]  # of those trunks
    posts: Instances  # and stakes


def render(vineyard: Vineyard, camera: PosedCamera) -> Rendering:
    """Render one frame. Its cost does not depend on how far along the row the camera is."""
    bays = _bays_in_view(vineyard, camera)
    colour, depth = _ground_and_sky(vineyard, camera)
    if bays:
        _draw_shapes(bays, vineyard.appearance, camera, colour, depth)
    tubes = [tube for bay in bays for tube in bay.tubes]
    owner = np.full(camera.model.shape, -1, np.int32)  # each pixel's tube
    covered = [
        _draw_tube(tube, number, vineyard.appearance, camera, (colour, depth, owner))
        for number, tube in enumerate(tubes)
    ]
    image = cv2.GaussianBlur(np.clip(colour, 0, 255).astype(np.uint8), (3, 3), 0.6)
    posts, _ = _visible(tubes, covered, owner, trunks=False)
    return Rendering(image, depth, *_visible(tubes, covered, owner, trunks=True), posts)


def _bays_in_view(vineyard: Vineyard, camera: PosedCamera) -> list[Bay]:
    here, span = (round(x / vineyard.vine_spacing) for x in (camera.position[0], FARTHEST))
    keys = np.array([(row, here + step) for row in ROWS for step in range(-span, span + 1)])
    centres = np.column_stack(
        [keys[:, ::-1] * [vineyard.vine_spacing, vineyard.row_spacing], np.ones(len(keys))]
    )
    right, _, ahead = camera.to_optical(centres).T
    seen = np.abs(right) < ahead * camera.model.shape[1] / 2 / camera.model.focal[0] + 2.0
    return [vineyard.bay(row, index) for row, index in keys[seen].tolist()]


def _pixel_indices(camera: PosedCamera, optical: Array) -> Array:
    """Where the optical frame's points (..., 3) fall in the image's array: column and row."""
    return camera.model.project(optical) - PIXEL_CENTRE


def _pixel_rays(camera: PosedCamera) -> Array:
    """The world's direction through each pixel's centre, at a depth of 1: (3, height, width)."""
    # A pinhole's rays are linear in column and row, so three of them give all the others.
    pixels = np.array([[0, 0], [1, 0], [0, 1]]) + PIXEL_CENTRE
    first, right, below = camera.model.rays(pixels) @ camera.rotation.T
    origin, per_column, per_row = (
        each.astype(np.float32)[:, None, None] for each in (first, right - first, below - first)
    )
    rows, columns = (np.arange(side, dtype=np.float32) for side in camera.model.shape)
    rays: Array = per_column * columns + (per_row * rows[:, None] + origin)
    return rays


def _sample(texture: Array, x: Array, y: Array) -> Array:
    # OpenCV keeps coordinates in 16 bits, so far ones are wrapped here first.
    x, y = (np.asarray(each % len(texture), np.float32) for each in np.broadcast_arrays(x, y))
    return cv2.remap(texture, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)


def _ground_and_sky(vineyard: Vineyard, camera: PosedCamera) -> tuple[Array, Array]:
    appearance, (dx, dy, dz) = vineyard.appearance, _pixel_rays(camera)
    x, y, height = camera.position.tolist()
    depth = np.minimum(height / np.maximum(-dz, 1e-6), 500).astype(np.float32)
    scale = TILE / vineyard.row_spacing
    u, v = (x + dx * depth) * scale, (y + dy * depth) * scale
    sharp, blurred = (_sample(tile, u, v) for tile in appearance.ground)
    far = np.clip(depth / 6 - 0.3, 0, 0.85).astype(np.float32)
    colour = cv2.blendLinear(sharp, blurred, 1 - far, far).astype(np.float32)

    foliage = _sample(appearance.mottle, np.arctan2(dy, dx) * 256 * 6 / np.pi, dz * 500)
    above = dz >= 0
    trees = above & (dz < 0.06 + 0.02 * foliage)
    colour[above] = appearance.sky
    colour[trees] = appearance.leaf * (0.6 + 0.2 * foliage[trees, None])
    depth[above] = np.inf
    return colour, depth


def _draw_shapes(
    bays: list[Bay], appearance: Appearance, camera: PosedCamera, colour: Array, depth: Array
) -> None:
    """Paint the polygons' indices from far to near, then look up their colours and depths."""
    corners = camera.to_optical(np.concatenate([bay.shapes for bay in bays]))
    depths = corners[..., 2]
    with np.errstate(all="ignore"):  # what is not in front of the camera is left out next
        pixels = _pixel_indices(camera, corners)
    inside = np.all((pixels >= 0).any(1) & (pixels < camera.model.shape[::-1]).any(1), axis=1)
    shown = np.flatnonzero(inside & (depths.min(1) > NEAREST))
    if not len(shown):
        return
    distance = depths.mean(1)
    shown = shown[np.argsort(-distance[shown])]
    numbers = np.full(camera.model.shape, -1, np.int32)
    for number, outline in zip(
        shown.tolist(), np.round(pixels[shown] * 16).astype(np.int32), strict=True
    ):
        cv2.fillPoly(numbers, [outline], number, shift=4)

    rows, columns = np.nonzero((numbers >= 0) & (distance[numbers] < depth))
    front = numbers[rows, columns]
    mottle = appearance.mottle[(rows + 37 * front) % 256, columns % 256]
    colours = np.concatenate([bay.colours for bay in bays])
    colour[rows, columns] = colours[front] * (1 + 0.13 * mottle[:, None])
    depth[rows, columns] = distance[front]


def _draw_tube(
    tube: Tube,
    number: int,
    appearance: Appearance,
    camera: PosedCamera,
    buffers: tuple[Array, Array, Array],
) -> int:
    """Draw a tube as a shaded span on each image row. Returns its pixel count, hidden or not."""
    # The depth test against the ground cuts the buried part off, along the near side of its foot.
    axis = np.vstack([tube.axis[::-1], tube.axis[0] - (0, 0, BURIED)])
    optical = camera.to_optical(axis)
    ahead = optical[:, 2] > NEAREST
    if ahead.sum() < 2:
        return 0
    (u, v), z, radii, heights = (
        _pixel_indices(camera, optical[ahead]).T,
        optical[ahead, 2],
        np.append(tube.radii[::-1], tube.radii[0])[ahead],
        axis[ahead, 2],
    )
    v = np.maximum.accumulate(v + 1e-6 * np.arange(len(v)))
    slant = np.minimum(np.hypot(1, np.gradient(u) / np.maximum(np.gradient(v), 1e-6)), 2)
    obliquity = np.hypot(1, (u - camera.model.matrix[0, 2]) / camera.model.focal[0])
    half = radii * camera.model.focal[0] / z * slant * obliquity
    y1, y2 = np.clip(np.ceil([v[0], v[-1]]), 0, camera.model.shape[0]).astype(int)
    x1, x2 = np.clip(
        np.ceil([(u - half).min(), (u + half).max()]), 0, camera.model.shape[1]
    ).astype(int)
    if y1 >= y2 or x1 >= x2:
        return 0

    rows = np.arange(y1, y2)
    u, half, z, radii, heights = (
        np.interp(rows, v, each)[:, None] for each in (u, half, z, radii, heights)
    )
    across = (np.arange(x1, x2) - u) / np.maximum(half, 0.5)
    angle = np.arcsin(np.clip(across, -1, 1))
    offset = tube.axis[0, 0] * 997  # each tube has a stretch of bark of its own
    grain = _sample(
        appearance.grain, angle * radii * 700 + offset + heights * 40, heights * 500 + offset
    )
    within = np.abs(across) < 1 + 0.25 * tube.roughness * grain
    surface = z - radii * np.cos(angle)
    dapple = _sample(appearance.mottle, angle * 3 + offset, heights * 30)
    shading = 0.8 + 0.3 * np.cos(angle - appearance.sun * 1.3) + 0.3 * appearance.sun * across
    light = shading * np.exp(tube.roughness * grain + 0.15 * dapple)

    colour, depth, owner = (buffer[y1:y2, x1:x2] for buffer in buffers)
    shown = within & (surface < depth)
    colour[shown] = tube.colour * light[shown, None]
    depth[shown] = surface[shown]
    owner[shown] = number
    return int(within.sum())


def _visible(
    tubes: list[Tube], covered: list[int], owner: Array, trunks: bool
) -> tuple[Instances, list[Tube]]:
    """The trunks, or else the posts, that are visible enough to be labelled, and their tubes."""
    visible = np.bincount(owner[owner >= 0], minlength=len(tubes))
    boxes, patches, shown = [], [], []
    for number, tube in enumerate(tubes):
        least = max(MIN_VISIBLE * covered[number], MIN_LABEL_HEIGHT)
        if tube.is_trunk == trunks and visible[number] > least:
            mask = owner == number
            x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
            if height >= MIN_LABEL_HEIGHT:
                boxes.append((x, y, x + width, y + height))
                shown.append(tube)
                patches.append(mask[y : y + height, x : x + width].copy())
    names = ["trunk" if trunks else "post"] * len(boxes)
    found = Instances.of_boxes(owner.shape, np.array(boxes, np.float32).reshape(-1, 4), None, names)
    return replace(found, patches=tuple(patches)), shown
