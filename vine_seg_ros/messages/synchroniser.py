"""Matches an image with its calibration, TF and depth, for the node and for bags alike.

An error's text here is a noun phrase for what is missing, such as "depth on /camera/depth", with
details in brackets. Callers complete the sentence: "Positions lack ...", "a map needs ...".
"""

import threading
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np

from vine_seg_ros.core.arrays import Array, Shape
from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.core.units import NANOSECONDS
from vine_seg_ros.frames.camera_state import CameraState
from vine_seg_ros.geometry.camera_model import CameraModel
from vine_seg_ros.geometry.poses import IDENTITY, Pose
from vine_seg_ros.geometry.tf_buffer import NotYetError, TfBuffer, retry_on_arrival
from vine_seg_ros.messages.reading import camera_model_of, depth_of, stamp_of
from vine_seg_ros.messages.settings import GroundSettings

GROUND_FRAMES = ("base_footprint", "base_link")  # tried in this order
RECTIFIED = "image_rect"  # in a topic's name, by image_proc's convention
DEPTH_QUEUE = 30  # messages: a third of a second, at a depth camera's highest rate
DEPTH_SLOP_NS = NANOSECONDS // 50  # between image and depth stamps: a centimetre at a robot's pace
MAX_EXTRAPOLATION_NS = NANOSECONDS // 4
MIN_UPRIGHT_COSINE = 0.2  # between down in the image and down in the world


@dataclass(frozen=True)
class ImageKey:
    """The properties of an image that its calibration, TF and depth must match."""

    frame_id: str  # its optical frame
    stamp_ns: int
    shape: Shape


@dataclass(frozen=True, eq=False)
class Synchronised:
    """What was found for an image, and what was not."""

    camera_state: CameraState | None  # None without calibration or TF
    missing: tuple[str, ...] = ()  # of calibration or TF first, and then of depth
    has_depth: bool = False  # also if it was left undecoded


def add_transforms(transforms: TfBuffer, message: Any, static: bool) -> None:
    """Add a TFMessage's transforms to the buffer."""
    for each in message.transforms:
        translation, rotation = each.transform.translation, each.transform.rotation
        transforms.add(
            each.header.frame_id.lstrip("/"),  # ROS 1 had the slash
            each.child_frame_id.lstrip("/"),
            None if static else stamp_of(each),
            (translation.x, translation.y, translation.z),
            (rotation.x, rotation.y, rotation.z, rotation.w),
        )


class SensorSynchroniser:
    """Buffers one camera's CameraInfo and depth. One thread may feed it while others ask.

    Unlike a message_filters synchroniser, it never holds an image back, and it treats depth as
    optional: depth counts as missing only if it is expected or some has arrived.
    """

    def __init__(
        self,
        transforms: TfBuffer,
        image_topic: str,
        info_topic: str,
        depth_topic: str,
        expect_depth: bool,
    ) -> None:
        self._transforms, self._expect_depth = transforms, expect_depth
        self._image_topic, self._info_topic = image_topic, info_topic
        self._depth_topic = depth_topic
        self._info: Any = None  # the newest CameraInfo
        self._cached_model: tuple[object, CameraModel] | None = None  # with its CameraInfo's values
        self._depths: deque[Any] = deque(maxlen=DEPTH_QUEUE)  # newest first
        self._depth_arrived = threading.Condition(threading.Lock())  # also guards `_depths`

    @property
    def received_info(self) -> bool:
        """Whether any CameraInfo has arrived."""
        return self._info is not None

    @property
    def received_depth(self) -> bool:
        """Whether any depth has arrived."""
        return bool(self._depths)

    def add_info(self, message: Any) -> None:
        """Take a CameraInfo. The newest is used for every image, whatever its stamp."""
        self._info = message

    def add_depth(self, message: Any) -> None:
        """Take a depth image, which stays encoded until it is needed."""
        with self._depth_arrived:
            self._depths.appendleft(message)
            self._depth_arrived.notify_all()

    def synchronise(
        self,
        image: ImageKey,
        settings: GroundSettings,
        target_frame: str,
        *,
        max_wait: float = 0.0,
        known: CameraState | None = None,
        decode_depth: bool = True,
    ) -> Synchronised:
        """The image's camera state with depth, after up to `max_wait` seconds for what is late.

        `known` is an earlier, exact result of `look_up` for this image, and saves repeating it.
        """
        deadline, missing = time.monotonic() + max_wait, list[str]()
        state = None
        try:
            state = known or self.look_up(image, settings, target_frame, deadline=deadline)
        except VineSegError as error:
            missing.append(str(error))
        uses_depth = self._expect_depth or self.received_depth
        if uses_depth:
            try:
                # Without a state, depth is of no use, and is matched only to report on it.
                message = self._match_depth(image, deadline if state else 0.0)
                if state and decode_depth:
                    state = replace(state, depth=self._decode_depth(message, image.shape))
            except VineSegError as error:
                missing.append(str(error))
        return Synchronised(state, tuple(missing), has_depth=uses_depth and not missing)

    def look_up(
        self,
        image: ImageKey,
        settings: GroundSettings,
        target_frame: str,
        *,
        extrapolate: bool = False,
        deadline: float = 0.0,
    ) -> CameraState:
        """The image's camera state without depth. It raises if calibration or TF is missing.

        TF that is late is extrapolated a little, or waited for until `deadline`, if asked.
        """
        camera_model = self._camera_model(image.shape, settings)
        optical, target = image.frame_id.lstrip("/"), target_frame.lstrip("/")
        odom = settings.odom_frame.lstrip("/")
        robot = settings.ground_frame.lstrip("/") or next(
            (each for each in GROUND_FRAMES if each in self._transforms), target
        )

        def pose(child: str, parent: str) -> Pose:
            ahead_ns = extrapolate * MAX_EXTRAPOLATION_NS
            return self._transforms.lookup(parent, child, image.stamp_ns, ahead_ns, deadline)

        camera_in_robot, robot_in_target = pose(optical, robot), pose(robot, target)
        if -camera_in_robot[2, 1] < MIN_UPRIGHT_COSINE:
            raise VineSegError(f"an upright optical frame (in {optical}, y does not point down)")
        robot_in_odom = robot_in_target if odom == target else None
        if robot_in_odom is None and odom in self._transforms:
            robot_in_odom = pose(robot, odom)
        if settings.ground_offset:  # move the robot frame down onto the ground
            lift, drop = IDENTITY.copy(), IDENTITY.copy()
            lift[2, 3], drop[2, 3] = settings.ground_offset, -settings.ground_offset
            camera_in_robot, robot_in_target = lift @ camera_in_robot, robot_in_target @ drop
            robot_in_odom = None if robot_in_odom is None else robot_in_odom @ drop
        return CameraState(camera_model, camera_in_robot, robot_in_odom, robot_in_target, target)

    def _camera_model(self, shape: Shape, settings: GroundSettings) -> CameraModel:
        if (info := self._info) is None:
            raise VineSegError(f"CameraInfo on {self._info_topic}")
        by_name = settings.rectified == "auto" and RECTIFIED in self._image_topic
        rectified = by_name or settings.rectified == "rectified"
        sizes = info.width, info.height, info.binning_x, info.binning_y, info.roi
        key = rectified, sizes, info.distortion_model, *map(bytes, (info.k, info.p, info.d))
        # Drivers send the same calibration with every frame.
        if not (cached := self._cached_model) or cached[0] != key:
            try:
                cached = self._cached_model = key, camera_model_of(info, rectified)
            except VineSegError as error:
                raise VineSegError(f"usable CameraInfo on {self._info_topic} ({error})") from error
        if cached[1].shape != shape:
            height, width = cached[1].shape
            raise VineSegError(
                f"CameraInfo for {shape[1]}×{shape[0]} ({self._info_topic} is for {width}×{height})"
            )
        return cached[1]

    def _match_depth(self, image: ImageKey, deadline: float) -> Any:
        """The depth message that has the image's stamp and optical frame."""
        message = retry_on_arrival(
            lambda: self._depth_at(image.stamp_ns), self._depth_arrived, deadline
        )
        depth_frame, optical = message.header.frame_id.lstrip("/"), image.frame_id.lstrip("/")
        if not self._frames_coincide(depth_frame, optical, image.stamp_ns):
            raise VineSegError(
                f"depth that is aligned to {optical} ({self._depth_topic} is in {depth_frame})"
            )
        return message

    def _depth_at(self, stamp_ns: int) -> Any:
        if not self._depths:
            raise VineSegError(f"depth on {self._depth_topic}")
        message = min(self._depths, key=lambda each: abs(stamp_of(each) - stamp_ns))
        if abs(stamp_of(message) - stamp_ns) > DEPTH_SLOP_NS:
            lag = (stamp_ns - stamp_of(self._depths[0])) / NANOSECONDS
            raise (NotYetError if 0 < lag < 1 else VineSegError)(
                f"depth on {self._depth_topic} at the image's stamp "
                f"(the newest is {-lag:+.2f} s from it)"
            )
        return message

    def _frames_coincide(self, first: str, second: str, stamp_ns: int) -> bool:
        with suppress(VineSegError):
            between = self._transforms.lookup(first, second, stamp_ns)
            return between is IDENTITY or np.allclose(between, IDENTITY, atol=1e-3)
        return False

    def _decode_depth(self, message: Any, shape: Shape) -> Array:
        """A depth message's values, resized to the image's shape."""
        try:
            values = depth_of(message)
        except VineSegError as error:
            raise VineSegError(f"readable depth on {self._depth_topic} ({error})") from error
        if values.shape == shape:
            return values
        if values.shape[0] * shape[1] != values.shape[1] * shape[0]:
            raise VineSegError(f"depth with the image's proportions on {self._depth_topic}")
        native = values.astype(values.dtype.newbyteorder("="), copy=False)
        return cv2.resize(native, shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
