"""The frame that `doctor` and the benchmarks time."""

import numpy as np

from vine_seg_ros.core.arrays import Boxes, Image, Shape
from vine_seg_ros.simulation.renderer import render
from vine_seg_ros.simulation.viewpoints import robot_camera
from vine_seg_ros.simulation.vineyard import Vineyard

SEED = 1


def workload(shape: Shape, trunks: int) -> tuple[Image, Boxes]:
    """A rendered frame and its tallest trunks' boxes, which repeat if it has too few."""
    rendering = render(Vineyard(SEED), robot_camera(shape, 0))
    boxes = rendering.trunks.boxes
    return rendering.image, np.resize(boxes[np.argsort(boxes[:, 1] - boxes[:, 3])], (trunks, 4))
