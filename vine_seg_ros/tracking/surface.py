"""The point cloud of one trunk's visible bark."""

import cv2
import numpy as np

from vine_seg_ros.core.arrays import Array
from vine_seg_ros.core.pixels import metres
from vine_seg_ros.frames.camera_state import CameraState
from vine_seg_ros.frames.instances import Instances
from vine_seg_ros.frames.vines import Trunk
from vine_seg_ros.geometry.camera_model import PIXEL_CENTRE
from vine_seg_ros.geometry.poses import transform_points
from vine_seg_ros.tracking.localisation import DEPTH_ERROR

MAX_POINTS = 5000
MARGIN = 0.02  # metres beyond its radius from the centre line, at which a point is still bark


def surface_of(trunk: Trunk, found: Instances, camera_state: CameraState) -> Array:
    """Points (n, 3) in the target frame; none without both a mask and depth."""
    patch, (left, top, _, _) = found.patches[trunk.index], found.bounds[trunk.index]
    if patch is None or not patch.any() or camera_state.depth is None:
        return np.zeros((0, 3))
    # At its edges, a trunk's depth bleeds into what is behind.
    rows, columns = cv2.erode(patch.view(np.uint8), np.ones((1, 3))).nonzero()
    stride = len(rows) // MAX_POINTS + 1
    pixels = np.column_stack([columns[::stride] + left, rows[::stride] + top])
    depths = metres(camera_state.depth[pixels[:, 1], pixels[:, 0]])
    points = transform_points(
        camera_state.robot_in_target @ camera_state.camera_in_robot,
        camera_state.camera_model.rays(pixels + PIXEL_CENTRE) * depths[:, None],
    )
    line = trunk.centre_line  # resampled, so that its nearest point stands in for its segments
    dense = np.linspace(line[:-1], line[1:], 4, endpoint=False).reshape(-1, 3)
    squared_distances = ((points[:, None] - np.vstack([dense, line[-1]])) ** 2).sum(2).min(1)
    radii = trunk.diameter / 2 + MARGIN + DEPTH_ERROR * depths**2
    bark: Array = points[squared_distances < radii**2]
    return bark
