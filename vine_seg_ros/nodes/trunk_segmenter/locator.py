"""One camera's 3D outputs. They have their own thread, so that only they wait for depth and TF."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from posixpath import dirname
from typing import Any

import numpy as np
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data

from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.frames.camera_state import CameraState
from vine_seg_ros.geometry.tf_buffer import TfBuffer
from vine_seg_ros.messages.reading import CAMERA_INFO, stamp_of
from vine_seg_ros.messages.results import ImageResult
from vine_seg_ros.messages.spatial import PositionResult
from vine_seg_ros.messages.synchroniser import ImageKey, SensorSynchroniser, Synchronised
from vine_seg_ros.nodes.common.image_input import ImageInput
from vine_seg_ros.nodes.common.ros import MESSAGES, class_of
from vine_seg_ros.nodes.common.worker import Worker
from vine_seg_ros.nodes.trunk_segmenter.publishers import Publishers
from vine_seg_ros.nodes.trunk_segmenter.settings import PositionSettings
from vine_seg_ros.tracking.classes import are_vines
from vine_seg_ros.tracking.surface import surface_of
from vine_seg_ros.tracking.tracker import TrackedFrame, Tracker


class Locator:
    """Subscribes to `camera_info` and `depth`; publishes `trunks`, `markers`, `target/points`."""

    def __init__(
        self,
        node: Node,
        prefix: str,
        publishers: Publishers,
        transforms: TfBuffer,
        tracker: Tracker,
        settings: PositionSettings,
    ) -> None:
        self.settings, self._node, self._publishers, self._tracker = (
            settings,
            node,
            publishers,
            tracker,
        )
        # What the last frame's distances came from: `depth`, `ground plane` or `unknown`
        self.source = "unknown"
        self._missing: tuple[str, ...] = ()
        image, info, depth = (
            node.resolve_topic_name(prefix + each) for each in ("image", "camera_info", "depth")
        )
        info_remapped, depth_remapped = (
            _is_remapped(node, prefix + each) for each in ("camera_info", "depth")
        )
        self._inputs_remapped = info_remapped or depth_remapped
        if not info_remapped:  # image_transport's rule
            info = dirname(image.removesuffix("/compressed")).rstrip("/") + "/camera_info"
        self._synchroniser = SensorSynchroniser(
            transforms, image, info, depth, expect_depth=depth_remapped
        )
        self._depth = ImageInput(node, f"{prefix}depth", False, self._synchroniser.add_depth)
        self._info = node.create_subscription(
            class_of(CAMERA_INFO), info, self._synchroniser.add_info, qos_profile_sensor_data
        )
        self._worker = Worker("locator")

    @property
    def missing(self) -> tuple[str, ...]:
        """What the newest frame lacked, if there is any sign that the user wants positions."""
        return self._missing if self._inputs_remapped or self._in_use else ()

    @property
    def _in_use(self) -> bool:
        return self._synchroniser.received_depth or self._publishers.positions_wanted

    def watch(self) -> None:
        """Follow changes of the depth camera's QoS."""
        self._depth.refresh(False)

    def look_up(self, image: ImageKey) -> tuple[CameraState | None, bool]:
        """An image's camera state without depth and without waiting, and whether it is exact.

        If the TF for the image's stamp has not arrived, the state is extrapolated, which is good
        enough to predict boxes but not to measure positions. Failing that, it is None.
        """
        settings, look_up = self.settings, self._synchroniser.look_up
        with suppress(VineSegError):
            return look_up(image, settings, settings.target_frame), True
        with suppress(VineSegError):
            return look_up(image, settings, settings.odom_frame, extrapolate=True), False
        return None, False

    def offer(self, result: ImageResult, tracked: TrackedFrame, exact: CameraState | None) -> None:
        """Queue a frame, and return at once. `exact` is its camera state, if `look_up` had it."""
        if self._synchroniser.received_info or self._in_use:
            self._worker.offer("", partial(self._locate, result, tracked, exact))
        else:  # there is only the diagnostics to update, which is not worth waking a thread
            self._missing = self._synchronise(result, exact, max_wait=0.0).missing

    def close(self) -> None:
        """Stop listening and end the thread."""
        self._depth.close()
        self._node.destroy_subscription(self._info)
        self._worker.close()

    def _locate(
        self, result: ImageResult, tracked: TrackedFrame, exact: CameraState | None
    ) -> None:
        matched = self._synchronise(result, exact, self.settings.max_wait)
        camera_state, self._missing = matched.camera_state, matched.missing
        self.source = _distance_source(matched)
        trunks = self._tracker.locate(tracked, camera_state)
        frame = camera_state.target_frame if camera_state else self.settings.target_frame
        positions = PositionResult(MESSAGES.header(stamp_of(result), frame), result.found)
        if camera_state:
            positions = replace(
                positions,
                trunks=trunks,
                robot_in_target=camera_state.robot_in_target,
                target=next((each for each in trunks if each.index == result.target), None),
            )

        def target_points() -> Any:
            points = np.zeros((0, 3))
            if camera_state and positions.target:
                points = surface_of(positions.target, result.found, camera_state)
            return positions.cloud(MESSAGES, points)

        self._publishers.publish(
            positions.position_topics(MESSAGES) | {"target/points": target_points}
        )

    def _synchronise(
        self, result: ImageResult, exact: CameraState | None, max_wait: float
    ) -> Synchronised:
        settings = self.settings
        return self._synchroniser.synchronise(
            ImageKey(result.header.frame_id, stamp_of(result), result.found.shape),
            settings,
            settings.target_frame,
            max_wait=max_wait,
            known=exact,
            decode_depth=bool(are_vines(result.found).any()),  # or nothing would read it
        )


def _distance_source(matched: Synchronised) -> str:
    if not matched.camera_state:
        return "unknown"
    return "depth" if matched.has_depth else "ground plane"


def _is_remapped(node: Node, topic: str) -> bool:
    return bool(node.resolve_topic_name(topic) != node.resolve_topic_name(topic, only_expand=True))
