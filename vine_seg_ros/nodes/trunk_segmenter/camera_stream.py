"""One camera's frames on their way through the node's threads.

    executor ─► decoder (compressed only) ─► inference (shared) ─► publisher ─► overlay
                                                                            └─► locator

Each arrow holds one frame, the newest, so a slow stage drops frames and delays no other. The
inference thread calls `Tracker.associate`, and the locator thread `Tracker.locate`.
"""

import logging
import time
from collections import deque
from functools import partial
from typing import Any

from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import PointStamped
from rclpy.node import Node

from vine_seg_ros.core.arrays import Image
from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.frames.camera_state import CameraState
from vine_seg_ros.geometry.tf_buffer import TfBuffer
from vine_seg_ros.messages.reading import image_of, stamp_of
from vine_seg_ros.messages.results import ImageResult
from vine_seg_ros.messages.synchroniser import ImageKey
from vine_seg_ros.nodes.common.image_input import ImageInput
from vine_seg_ros.nodes.common.worker import Worker
from vine_seg_ros.nodes.trunk_segmenter.health import Health
from vine_seg_ros.nodes.trunk_segmenter.locator import Locator
from vine_seg_ros.nodes.trunk_segmenter.model_slot import ModelSlot
from vine_seg_ros.nodes.trunk_segmenter.publishers import Publishers
from vine_seg_ros.nodes.trunk_segmenter.settings import NodeSettings, PositionSettings
from vine_seg_ros.nodes.trunk_segmenter.watchdog import Watchdog
from vine_seg_ros.tracking.target_selector import TargetSelector
from vine_seg_ros.tracking.tracker import TrackedFrame, Tracker

log = logging.getLogger(__name__)


class CameraStream:
    """Lives while the node is active. `prefix` is empty, or a camera's name and a slash.

    All cameras share `model`, `inference`, `watchdog` and `transforms`.
    """

    def __init__(
        self,
        node: Node,
        prefix: str,
        publishers: Publishers,
        model: ModelSlot,
        inference: Worker,
        watchdog: Watchdog,
        transforms: TfBuffer,
        settings: NodeSettings,
        position_settings: PositionSettings,
    ) -> None:
        self._node, self._prefix, self._publishers, self._settings = (
            node,
            prefix,
            publishers,
            settings,
        )
        self._model, self._inference, self._watchdog = model, inference, watchdog
        self._tracker, self._selector, self._health = Tracker(), TargetSelector(), Health()
        self._locator = Locator(
            node, prefix, publishers, transforms, self._tracker, position_settings
        )
        self._decoder, self._publishing, self._overlay = (
            Worker(name) for name in ("decoder", "publisher", "overlay")
        )
        self._selections: deque[PointStamped] = deque(maxlen=1)
        self._target_state = self._selector.target_state  # a copy, for the executor's thread
        self._overlay_due = 0.0
        self._select = node.create_subscription(
            PointStamped, f"~/{prefix}select", self._on_select, 5
        )
        self._input = ImageInput(node, f"{prefix}image", settings.compressed, self._receive)

    def configure(self, settings: NodeSettings, position_settings: PositionSettings) -> None:
        """Use new parameter values from now on."""
        self._settings, self._locator.settings = settings, position_settings

    def watch(self) -> None:
        """Follow changes of the camera's QoS, and warn if it is silent."""
        self._input.refresh(self._settings.compressed)
        self._locator.watch()
        if self._health.silent:
            self._health.silence.note(self._input.explain_silence())

    def status(self) -> DiagnosticStatus:
        """This camera's diagnostics."""
        missing = self._input.topic if self._health.silent else "; ".join(self._locator.missing)
        if self._health.silent:
            self.watch()
        elif missing:
            self._health.missing_inputs.note(f"Positions lack {missing}")
        values = {
            "dropped": sum(
                each.dropped[self._prefix]
                for each in (self._decoder, self._inference, self._publishing)
            ),
            "missing": missing,
            "positions": self._locator.source,
            "target": self._target_state,
            "runtime": self._model.pipeline.runtime,
            "model_hash": self._model.pipeline.model_hash,
            "loading_model": self._model.loading,
        }
        return self._health.status(
            f"{self._node.get_fully_qualified_name()[1:]}: {self._prefix}image", values
        )

    def close(self) -> None:
        """Stop listening, and end this camera's threads."""
        self._input.close()
        self._node.destroy_subscription(self._select)
        del self._input, self._select  # their callbacks refer back to this stream
        for worker in (self._decoder, self._publishing, self._overlay, self._locator):
            worker.close()

    def _on_select(self, selection: PointStamped) -> None:
        self._selections.append(selection)  # for the inference thread, which owns the selector

    def _receive(self, message: Any) -> None:
        self._health.received += 1
        self._health.last_frame = arrived = time.monotonic()
        frame = message, self._input.topic, arrived
        if self._settings.compressed:
            self._decoder.offer(self._prefix, partial(self._decode, *frame))
        else:
            self._decode(*frame)  # quicker than waking a thread

    def _decode(self, message: Any, topic: str, arrived: float) -> None:
        try:
            image = image_of(message)
        except VineSegError as error:
            self._health.skipped.note(f"Skipped a frame of {topic}: {error}")
        else:
            self._inference.offer(self._prefix, partial(self._infer, message, image, arrived))

    def _infer(self, message: Any, image: Image, arrived: float) -> None:
        """Detect, associate and segment, with whatever TF has arrived by now."""
        self._apply_selection()
        started, pipeline, mode = time.monotonic(), self._model.pipeline, self._settings.segment
        key = ImageKey(message.header.frame_id, stamp_of(message), image.shape[:2])
        try:
            camera_state, is_exact = self._locator.look_up(key)
            with self._watchdog.attempt():
                found = pipeline.detect(image)
                tracked = self._tracker.associate(found, key.stamp_ns, camera_state)
                tracked, target = self._selector.segment(pipeline, image, tracked, mode)
        except Exception as error:
            # Publish nothing: an empty result would say that the way is clear.
            self._health.failed.note(f"Inference failed: {error}")
            return
        self._health.inference_ms = (time.monotonic() - started) * 1000
        self._target_state = self._selector.target_state
        result = ImageResult(message.header, image, tracked.found, target)
        exact = camera_state if is_exact else None
        self._publishing.offer(
            self._prefix, partial(self._publish, result, tracked, exact, arrived)
        )

    def _apply_selection(self) -> None:
        if self._selections:
            selection = self._selections.pop()
            try:
                self._selector.select(selection.point.x, selection.point.y, stamp_of(selection))
            except VineSegError as error:
                log.warning("No target: %s", error)

    def _publish(
        self, result: ImageResult, tracked: TrackedFrame, exact: CameraState | None, arrived: float
    ) -> None:
        """Publish masks and boxes, and only then start on the positions and the overlay."""
        self._publishers.publish_masks(result)
        now = time.monotonic()
        self._locator.offer(result, tracked, exact)
        self._health.published += 1
        self._health.latency_ms = (now - arrived) * 1000
        self._health.age_ms = (self._node.get_clock().now().nanoseconds - stamp_of(result)) / 1e6
        if now >= self._overlay_due and self._publishers.overlay_wanted:
            period = 1 / self._settings.overlay_rate
            self._overlay_due = max(self._overlay_due, now - period / 2) + period
            self._overlay.offer(
                self._prefix,
                partial(self._publishers.publish_overlay, result, self._settings.overlay_width),
            )
