"""One camera's 3D outputs. They have a thread of their own, so that only they wait."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from posixpath import dirname
from typing import Any, TypeVar

import numpy as np
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data

from vine_seg_ros.core.arrays import Shape
from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.frames.camera_state import CameraState
from vine_seg_ros.geometry.tf_buffer import NotYetError, TfBuffer
from vine_seg_ros.messages.reading import CAMERA_INFO, stamp_of
from vine_seg_ros.messages.results import ImageResult
from vine_seg_ros.messages.spatial import PositionResult
from vine_seg_ros.messages.synchroniser import SensorSynchroniser
from vine_seg_ros.nodes.common.image_input import ImageInput
from vine_seg_ros.nodes.common.ros import MESSAGES, class_of
from vine_seg_ros.nodes.common.worker import Worker
from vine_seg_ros.nodes.trunk_segmenter.outputs import Outputs
from vine_seg_ros.nodes.trunk_segmenter.settings import PlaceSettings
from vine_seg_ros.tracking.classes import are_vines
from vine_seg_ros.tracking.landmark_map import LandmarkMap
from vine_seg_ros.tracking.surface import surface_of

T = TypeVar("T")
POLL = 0.002  # seconds


class Positions:
    """Listens to `camera_info` and `depth`, and publishes what they add to a result."""

    def __init__(
        self,
        node: Node,
        prefix: str,
        outputs: Outputs,
        transforms: TfBuffer,
        settings: PlaceSettings,
    ) -> None:
        self.settings, self._node, self._outputs = settings, node, outputs
        self.source = "unknown"  # of the newest positions
        self._lacking: list[str] = []
        image, info = (node.resolve_topic_name(prefix + each) for each in ("image", "camera_info"))
        self._depth_named = _remapped(node, f"{prefix}depth")
        self._named = self._depth_named or _remapped(node, f"{prefix}camera_info")
        if not _remapped(node, f"{prefix}camera_info"):  # image_transport's rule
            info = dirname(image.removesuffix("/compressed")).rstrip("/") + "/camera_info"
        depth = node.resolve_topic_name(f"{prefix}depth")
        self._around = SensorSynchroniser(transforms, image, info, depth)
        self._depth = ImageInput(node, f"{prefix}depth", False, self._around.add_depth)
        self._info = node.create_subscription(
            class_of(CAMERA_INFO), info, self._around.calibrate, qos_profile_sensor_data
        )
        self._worker = Worker("locator")

    @property
    def missing(self) -> list[str]:
        """What the newest frame lacked, if there is any sign that positions are wanted."""
        wanted = self._named or self._around.depths or self._outputs.positions_wanted
        return self._lacking if wanted else []

    def watch(self) -> None:
        """Follow changes of the depth camera's QoS."""
        self._depth.refresh(False)

    def look_up(self, message: Any, shape: Shape) -> tuple[CameraState | None, bool]:
        """An image's outlook for tracking, without waiting, and whether it is exact.

        It is exact if the TF of the image's stamp has arrived, and then serves `offer` too.
        Otherwise it is extrapolated, or None.
        """
        settings = self.settings
        shot = message.header.frame_id, stamp_of(message), shape
        with suppress(VineSegError):
            return self._around.camera_state(*shot, settings, settings.target_frame), True
        with suppress(VineSegError):
            return self._around.camera_state(
                *shot, settings, settings.odom_frame, predict=True
            ), False
        return None, False

    def offer(self, result: ImageResult, survey: LandmarkMap, exact: CameraState | None) -> None:
        """Never waits. Without an `exact` outlook, the locator thread waits for one."""
        if self._around.info is None and not (
            self._around.depths or self._outputs.positions_wanted
        ):
            self._lacking = self._gather(result, exact)[2]  # not worth waking a thread
        else:
            self._worker.offer("", partial(self._place, result, survey, exact))

    def close(self) -> None:
        """Stop listening and end the thread."""
        self._depth.close()
        self._node.destroy_subscription(self._info)
        self._worker.close()

    def _place(self, result: ImageResult, survey: LandmarkMap, exact: CameraState | None) -> None:
        found = result.found
        camera_state, self.source, self._lacking = self._gather(result, exact)
        frame = camera_state.target_frame if camera_state else self.settings.target_frame
        placed = PositionResult(MESSAGES.header(stamp_of(result), frame), found)
        if not camera_state:
            survey.distances = {}
        else:
            trunks = survey.update(found, camera_state)
            target = next((each for each in trunks if each.index == result.target), None)
            placed = replace(
                placed, trunks=trunks, robot_in_target=camera_state.robot_in_target, target=target
            )

        def points() -> Any:
            if camera_state and placed.target:
                return placed.cloud(MESSAGES, surface_of(placed.target, found, camera_state))
            return placed.cloud(MESSAGES, np.zeros((0, 3)))

        self._outputs.offer(placed.position_topics(MESSAGES) | {"target/points": points})

    def _gather(
        self, result: ImageResult, exact: CameraState | None
    ) -> tuple[CameraState | None, str, list[str]]:
        """Wait for TF and depth. Returns the outlook, its `source`, and what it lacks."""
        settings, around = self.settings, self._around
        shot, shape = (result.header.frame_id, stamp_of(result)), result.found.shape
        deadline, lacking = time.monotonic() + settings.max_wait, list[str]()

        def awaited(get: Callable[[], T]) -> T | None:
            while True:
                try:
                    return get()
                except VineSegError as error:
                    if not isinstance(error, NotYetError) or time.monotonic() > deadline:
                        lacking.append(str(error))
                        return None
                time.sleep(POLL)

        camera_state = exact or awaited(
            lambda: around.camera_state(*shot, shape, settings, settings.target_frame)
        )
        if not camera_state:
            deadline = 0.0
        has_depth = self._depth_named or around.depths
        message = awaited(lambda: around.match_depth(*shot)) if has_depth else None
        if not camera_state:
            return None, "unknown", lacking
        if message is not None and are_vines(result.found).any():  # or nothing would read it
            camera_state = replace(
                camera_state, depth=awaited(lambda: around.decode_depth(message, shape))
            )
        return camera_state, "depth" if has_depth and not lacking else "ground plane", lacking


def _remapped(node: Node, topic: str) -> bool:
    return bool(node.resolve_topic_name(topic) != node.resolve_topic_name(topic, only_expand=True))
