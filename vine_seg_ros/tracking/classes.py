"""Tells vines from posts by their class names."""

import numpy as np

from vine_seg_ros.core.arrays import Array
from vine_seg_ros.frames.instances import Instances

POST = "post"


def are_vines(found: Instances) -> Array:
    """True for each instance that is not a post. A user's detector may call its vines anything."""
    return np.array([name != POST for name in found.classes], bool)
