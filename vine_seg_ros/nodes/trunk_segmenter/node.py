"""The `trunk_segmenter` node: its lifecycle, parameters and timers."""

import logging
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray
from lifecycle_msgs.srv import ChangeState
from rcl_interfaces.msg import SetParametersResult
from rclpy.clock import Clock, ClockType
from rclpy.lifecycle import LifecycleNode, LifecycleState, TransitionCallbackReturn
from rclpy.parameter import Parameter

from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.nodes.common.parameters import declare, from_ros
from vine_seg_ros.nodes.common.process import spin
from vine_seg_ros.nodes.common.worker import Worker
from vine_seg_ros.nodes.trunk_segmenter.camera_stream import CameraStream
from vine_seg_ros.nodes.trunk_segmenter.model_slot import ModelSlot
from vine_seg_ros.nodes.trunk_segmenter.publishers import Publishers
from vine_seg_ros.nodes.trunk_segmenter.settings import NodeSettings, PositionSettings
from vine_seg_ros.nodes.trunk_segmenter.tf_input import TfInput
from vine_seg_ros.nodes.trunk_segmenter.watchdog import Watchdog
from vine_seg_ros.perception.settings import DetectionSettings, ModelSettings

log = logging.getLogger(__name__)
GROUPS = (NodeSettings, PositionSettings, DetectionSettings, ModelSettings)
WATCH_PERIOD, DIAGNOSTICS_PERIOD = 0.25, 1.0  # seconds
SUCCESS = TransitionCallbackReturn.SUCCESS


class TrunkSegmenter(LifecycleNode):
    """Configuring loads the model and advertises; activating subscribes and starts the threads."""

    def __init__(self) -> None:
        super().__init__("trunk_segmenter")
        self._model: ModelSlot | None = None
        self._inference: Worker | None = None
        self._tf: TfInput | None = None
        self._watchdog = Watchdog()
        self._camera_publishers: dict[str, Publishers] = {}
        self._streams: list[CameraStream] = []
        self._apply(declare(self, GROUPS))
        self.add_on_set_parameters_callback(self._on_parameters)
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        steady = Clock(clock_type=ClockType.STEADY_TIME)  # simulated time stops when a bag does
        self.create_timer(WATCH_PERIOD, self._watch, clock=steady)
        self.create_timer(DIAGNOSTICS_PERIOD, self._report, clock=steady)
        for service in self.services:
            if service.srv_type is ChangeState:
                service.callback = partial(_refusing_invalid, service.callback)

    def serve(self) -> None:
        """Run until a signal ends the process."""
        if self._settings.autostart:
            self._autostart()
        spin(self)

    def close(self) -> None:
        """Release everything, from any state."""
        self._stop()
        for publishers in self._camera_publishers.values():
            publishers.close()
        self._model, self._camera_publishers = None, {}

    def destroy_node(self) -> None:
        """Also destroy the state machine, or the node's shared memory would stay in /dev/shm."""
        self._state_machine.destroy_when_not_in_use()
        super().destroy_node()

    def on_configure(self, state: LifecycleState) -> TransitionCallbackReturn:
        return _transition(self._configure)

    def on_activate(self, state: LifecycleState) -> TransitionCallbackReturn:
        return _transition(self._start)

    def on_deactivate(self, state: LifecycleState) -> TransitionCallbackReturn:
        return _transition(self._stop)

    def on_cleanup(self, state: LifecycleState) -> TransitionCallbackReturn:
        return _transition(self.close)

    on_shutdown = on_error = on_cleanup

    def _autostart(self) -> None:
        if self.trigger_configure() != SUCCESS or self.trigger_activate() != SUCCESS:
            raise VineSegError("the node cannot start; the reason is logged above")

    def _configure(self) -> None:
        self._model = ModelSlot(
            ModelSettings.pick(self._values), DetectionSettings.pick(self._values)
        )
        prefixes = [f"{camera}/" for camera in self._settings.cameras] or [""]
        self._camera_publishers = {prefix: Publishers(self, prefix) for prefix in prefixes}

    def _start(self) -> None:
        assert self._model is not None
        self._inference, self._tf = Worker("inference"), TfInput(self)
        shared = self._model, self._inference, self._watchdog, self._tf.transforms
        settings = self._settings, self._position_settings
        for prefix, publishers in self._camera_publishers.items():
            self._streams.append(CameraStream(self, prefix, publishers, *shared, *settings))

    def _stop(self) -> None:
        for part in (*self._streams, self._inference, self._tf):
            if part:
                part.close()
        self._inference, self._tf, self._streams = None, None, []

    def _apply(self, values: dict[str, Any]) -> None:
        """Apply all the parameter values; or raise, and apply none."""
        settings, position = NodeSettings.pick(values), PositionSettings.pick(values)
        detection, model = DetectionSettings.pick(values), ModelSettings.pick(values)
        if self._model:
            self._model.request(model, detection)
        self._values, self._settings, self._position_settings = values, settings, position
        for stream in self._streams:
            stream.configure(settings, position)

    def _on_parameters(self, parameters: list[Parameter]) -> SetParametersResult:
        try:
            self._apply(
                {**self._values, **{each.name: from_ros(each.value) for each in parameters}}
            )
        except VineSegError as error:
            log.warning("Parameter refused: %s", error)
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)

    def _watch(self) -> None:
        """Check the watchdog, the cameras' QoS, and a model that is loading."""
        self._watchdog.check()
        for stream in self._streams:
            stream.watch()
        if self._model:
            try:
                self._model.poll()
            except VineSegError as error:
                log.error("The old model goes on, since the new one failed: %s", error)
                running = asdict(self._model.running)
                self.set_parameters_atomically(
                    [Parameter(name, value=value) for name, value in running.items()]
                )

    def _report(self) -> None:
        if self._streams:
            report = DiagnosticArray(status=[stream.status() for stream in self._streams])
            report.header.stamp = self.get_clock().now().to_msg()
            self._diagnostics.publish(report)


def _transition(step: Callable[[], None]) -> TransitionCallbackReturn:
    try:
        step()
    except Exception as error:  # rclpy would swallow it without logging
        log.error("%s", error, exc_info=not isinstance(error, VineSegError))
        return TransitionCallbackReturn.FAILURE
    return SUCCESS


def _refusing_invalid(
    change_state: Any, request: ChangeState.Request, response: ChangeState.Response
) -> ChangeState.Response:
    """rclpy lets a request for an impossible transition raise, which would end the node."""
    try:
        return change_state(request, response)
    except RuntimeError as error:
        log.warning("Transition refused: %s", error)
        return response
