"""Gathers a camera's calibration, depth and TF, and gives them for an image's stamp."""

from collections import deque
from contextlib import suppress
from typing import Any

import cv2
import numpy as np

from vine_seg_ros.core.arrays import Array, Shape
from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.core.units import NANOSECONDS
from vine_seg_ros.frames.camera_state import CameraState
from vine_seg_ros.geometry.camera_model import CameraModel
from vine_seg_ros.geometry.poses import IDENTITY, Pose
from vine_seg_ros.geometry.tf_buffer import NotYetError, TfBuffer
from vine_seg_ros.messages.reading import camera_model_of, depth_of, stamp_of
from vine_seg_ros.messages.settings import GroundSettings

GROUND_FRAMES = ("base_footprint", "base_link")
RECTIFIED = "image_rect"  # in a topic's name
DEPTH_FRAMES = 30  # that are kept: a third of a second, at a depth camera's highest rate
SAME_MOMENT_NS = NANOSECONDS // 50  # a centimetre, at a robot's pace
PREDICTION_NS = NANOSECONDS // 4
UPRIGHT = 0.2  # the least cosine between down in the image and down in the world


def add_transforms(transforms: TfBuffer, message: Any, static: bool) -> None:
    """Those of a TFMessage."""
    for each in message.transforms:
        shift, turn = each.transform.translation, each.transform.rotation
        transforms.add(
            each.header.frame_id.lstrip("/"),  # ROS 1 had the slash
            each.child_frame_id.lstrip("/"),
            None if static else stamp_of(each),
            (shift.x, shift.y, shift.z),
            (turn.x, turn.y, turn.z, turn.w),
        )


class SensorSynchroniser:
    """One thread may feed it while others ask. Each error's text names what is missing."""

    def __init__(self, transforms: TfBuffer, image: str, info: str, depth: str) -> None:
        """The three topics' names."""
        self._transforms, self._image_topic = transforms, image
        self.info_topic, self.depth_topic = info, depth
        self.info: Any = None  # the newest CameraInfo
        self.depths: deque[Any] = deque(maxlen=DEPTH_FRAMES)
        self._lens: tuple[object, CameraModel] | None = None

    def calibrate(self, info: Any) -> None:
        """Take a CameraInfo."""
        self.info = info

    def add_depth(self, message: Any) -> None:
        """Take a depth image, which stays encoded until it is needed."""
        self.depths.append(message)

    def camera_state(
        self,
        optical: str,
        stamp: int,
        shape: Shape,
        settings: GroundSettings,
        target: str,
        predict: bool = False,
    ) -> CameraState:
        """Without depth. To `predict` is to extrapolate TF a little, rather than wait for it."""
        lens, optical = self._lens_for(shape, settings), optical.lstrip("/")
        target, odom = target.lstrip("/"), settings.odom_frame.lstrip("/")
        ground = settings.ground_frame.lstrip("/") or next(
            (each for each in GROUND_FRAMES if each in self._transforms), target
        )

        def lookup(parent: str, child: str) -> Pose:
            return self._transforms.lookup(parent, child, stamp, predict * PREDICTION_NS)

        mount, wanted = lookup(ground, optical), lookup(target, ground)
        if -mount[2, 1] < UPRIGHT:
            raise VineSegError(f"an upright optical frame (in {optical}, y does not point down)")
        odometry = wanted if odom == target else None
        if odometry is None and odom in self._transforms:
            odometry = lookup(odom, ground)
        if settings.ground_offset:
            lift, drop = IDENTITY.copy(), IDENTITY.copy()
            lift[2, 3], drop[2, 3] = settings.ground_offset, -settings.ground_offset
            mount, wanted = lift @ mount, wanted @ drop
            odometry = None if odometry is None else odometry @ drop
        return CameraState(lens, mount, odometry, wanted, target)

    def depth(self, optical: str, stamp: int, shape: Shape) -> Array:
        """The depth of the same moment, pixel for pixel."""
        return self.decode_depth(self.match_depth(optical, stamp), shape)

    def match_depth(self, optical: str, stamp: int) -> Any:
        """The depth message with an image's stamp and optical frame, not decoded."""
        depths = [*self.depths.copy()][::-1]
        if not depths:
            raise VineSegError(f"depth on {self.depth_topic}")
        message = min(depths, key=lambda each: abs(stamp_of(each) - stamp))
        if abs(stamp_of(message) - stamp) > SAME_MOMENT_NS:
            lag = (stamp - stamp_of(depths[0])) / NANOSECONDS
            raise (NotYetError if 0 < lag < 1 else VineSegError)(
                f"depth on {self.depth_topic} at the image's stamp "
                f"(the newest is {-lag:+.2f} s from it)"
            )
        frames = message.header.frame_id.lstrip("/"), optical.lstrip("/")
        if not self._coincide(*frames, stamp):
            raise VineSegError(
                f"depth that is aligned to {frames[1]} ({self.depth_topic} is in {frames[0]})"
            )
        return message

    def decode_depth(self, message: Any, shape: Shape) -> Array:
        """A depth message's values, at the image's size."""
        try:
            values = depth_of(message)
        except VineSegError as error:
            raise VineSegError(f"readable depth on {self.depth_topic} ({error})") from error
        if values.shape == shape:
            return values
        if values.shape[0] * shape[1] != values.shape[1] * shape[0]:
            raise VineSegError(f"depth with the image's proportions on {self.depth_topic}")
        native = values.astype(values.dtype.newbyteorder("="), copy=False)
        return cv2.resize(native, shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)

    def _coincide(self, first: str, second: str, stamp_ns: int) -> bool:
        with suppress(VineSegError):
            between = self._transforms.lookup(first, second, stamp_ns)
            return between is IDENTITY or np.allclose(between, IDENTITY, atol=1e-3)
        return False

    def _lens_for(self, shape: Shape, settings: GroundSettings) -> CameraModel:
        if (info := self.info) is None:
            raise VineSegError(f"CameraInfo on {self.info_topic}")
        named = settings.rectified == "auto" and RECTIFIED in self._image_topic
        rectified = named or settings.rectified == "rectified"
        sizes = info.width, info.height, info.binning_x, info.binning_y, info.roi
        key = rectified, sizes, info.distortion_model, *map(bytes, (info.k, info.p, info.d))
        if not (known := self._lens) or known[0] != key:  # it comes with every frame, unchanged
            try:
                known = self._lens = key, camera_model_of(info, rectified)
            except VineSegError as error:
                raise VineSegError(f"usable CameraInfo on {self.info_topic} ({error})") from error
        if known[1].shape != shape:
            height, width = known[1].shape
            raise VineSegError(
                f"CameraInfo for {shape[1]}×{shape[0]} ({self.info_topic} is for {width}×{height})"
            )
        return known[1]
