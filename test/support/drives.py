"""Rendered frames with their true masks, and the messages that a robot would send with them."""

import numpy as np

from vine_seg_ros import VineSegError
from vine_seg_ros.geometry.poses import pose_at
from vine_seg_ros.geometry.tf_buffer import TfBuffer
from vine_seg_ros.messages.settings import GroundSettings
from vine_seg_ros.messages.synchroniser import ImageKey, SensorSynchroniser, add_transforms
from vine_seg_ros.recordings.bags.writer import BAG_MESSAGES
from vine_seg_ros.simulation.drive import mount_of
from vine_seg_ros.simulation.renderer import render
from vine_seg_ros.simulation.viewpoints import robot_camera
from vine_seg_ros.simulation.vineyard import Vineyard

OPTICAL, SHAPE = "optical", (360, 480)
VINEYARD = Vineyard(7)  # thick trunks, and no weeds


class Shot:
    """One rendered frame, with its CameraInfo, depth and TF as messages that a test may spoil."""

    def __init__(self, travelled=0.0, distance=1.3, make=BAG_MESSAGES, stamp=None):
        self.camera = robot_camera(SHAPE, travelled, distance)
        self.view, self.make = render(VINEYARD, self.camera), make
        self.stamp = stamp or 10**10 + round(travelled * 2e9)
        self.header = make.header(self.stamp, OPTICAL)
        self.info = make.camera_info(self.header, self.camera.model)
        self.millimetres = np.where(self.view.depth < 20, self.view.depth * 1000, 0).astype("<u2")
        self.depth = make.image(self.header, self.millimetres, "16UC1")
        self.mount = make.transform(make.header(0, "base_link"), OPTICAL, mount_of(self.camera))
        self.odometry = make.transform(
            make.header(self.stamp, "odom"), "base_link", pose_at(self.camera.position * (1, 1, 0))
        )

    def camera_state(self, depth=True, shape=SHAPE, target="odom", topic="/image", **settings):
        """As a synchroniser gives it from the messages. It raises if anything is missing."""
        transforms = TfBuffer()
        add_transforms(transforms, self.mount, static=True)
        add_transforms(transforms, self.odometry, static=False)
        synchroniser = SensorSynchroniser(transforms, topic, "/camera_info", "/depth", depth)
        synchroniser.add_info(self.info)
        if depth:
            synchroniser.add_depth(self.depth)
        image = ImageKey(OPTICAL, self.stamp, shape)
        matched = synchroniser.synchronise(image, GroundSettings(**settings), target)
        if matched.missing:
            raise VineSegError(matched.missing[0])
        return matched.camera_state

    def error(self, base):
        """The distance to the nearest true base."""
        return min(np.linalg.norm(tube.axis[0] - base) for tube in self.view.tubes)
