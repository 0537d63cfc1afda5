"""Reads ROS 1 and ROS 2 bags, and writes ROS 2 bags, without a ROS installation.

`bag.Bag` gives a bag's messages, `camera.BagCamera` one topic's frames, and `storage` reads the
files, damaged ones too.
"""

__all__ = [
    "bag",
    "camera",
    "companions",
    "files",
    "render_row",
    "result_bag",
    "synchronised_camera",
]
