"""The `labeller` node: logs frames into a project, and labels them on demand."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from diagnostic_msgs.msg import DiagnosticStatus, KeyValue
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from std_srvs.srv import Trigger

from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.datasets.project.frame_log import FrameLog
from vine_seg_ros.datasets.project.project import Project
from vine_seg_ros.labelling.dropclick.settings import LabelSettings, TeachSettings, WeightSettings
from vine_seg_ros.labelling.editing.labellers import WorkerLabeller
from vine_seg_ros.labelling.editing.session import EditingSession
from vine_seg_ros.labelling.jobs.definitions import LabelJob, TeachJob
from vine_seg_ros.labelling.jobs.runner import JobRunner
from vine_seg_ros.messages.reading import decode_frame
from vine_seg_ros.nodes.common.image_input import ImageInput
from vine_seg_ros.nodes.common.parameters import declare
from vine_seg_ros.nodes.common.process import spin
from vine_seg_ros.nodes.common.ros import LATCHED_QOS
from vine_seg_ros.nodes.common.throttled_warning import ThrottledWarning
from vine_seg_ros.nodes.labeller.preview import Preview
from vine_seg_ros.nodes.labeller.settings import LabellerSettings

log = logging.getLogger(__name__)
GROUPS = (LabellerSettings, WeightSettings, LabelSettings, TeachSettings)
WATCH_PERIOD = 0.25  # seconds
SPARE_CORES = 1  # that the worker processes leave to the robot


class LabellerNode(Node):
    """The node. It never imports torch: worker processes run the model, and end when idle."""

    def __init__(self) -> None:
        super().__init__("labeller")
        values = declare(self, GROUPS)
        self._settings = settings = LabellerSettings.pick(values)
        weights, labelling = WeightSettings.pick(values), LabelSettings.pick(values)
        self._label = LabelJob(
            weights, labelling, False, settings.recording, settings.topic, settings.count
        )
        self._teach = TeachJob(weights, TeachSettings.pick(values))
        self._project = Project.open(Path(settings.project), create=True)
        self._frame_log = FrameLog(self._project, settings.max_gigabytes * 1e9)
        self._jobs = JobRunner(self._project, "the node", SPARE_CORES)
        self._labeller = WorkerLabeller(
            self._project, weights, labelling, settings.idle_seconds, SPARE_CORES
        )
        self._preview = Preview(self, EditingSession(self._project, lambda: self._labeller))
        self._newest: Any = None
        self._logging_due, self._not_logged = 0.0, ThrottledWarning()
        self._reported: dict[str, Any] = {}
        self._status = self.create_publisher(DiagnosticStatus, "~/status", LATCHED_QOS)
        self._input = ImageInput(self, "image", settings.compressed, self._receive)
        services: dict[str, Callable[[], str]] = {
            "log_frame": self._log_frame,
            "label": partial(self._jobs.start, self._label),
            "teach": partial(self._jobs.start, self._teach),
            "cancel": self._jobs.cancel,
            "next": self._preview.show_next,
            "accept": self._preview.accept,
        }
        for name, action in services.items():
            self.create_service(Trigger, f"~/{name}", partial(self._serve_trigger, action))
        self.create_timer(WATCH_PERIOD, self._watch, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def serve(self) -> None:
        """Resume what the last run left unfinished, and run until a signal ends the process."""
        log.info("The project is %s", self._project.folder.resolve())
        self._jobs.resume([self._label, self._teach])
        spin(self)

    def close(self) -> None:
        """End the worker processes. Every edit is in the project already."""
        self._jobs.close()
        self._preview.close()
        self._labeller.close()

    def _serve_trigger(
        self, action: Callable[[], str], request: Trigger.Request, response: Trigger.Response
    ) -> Trigger.Response:
        """Answer a service call with what `action` returns, or with the reason why it failed."""
        try:
            response.success, response.message = True, action()
        except (VineSegError, OSError) as error:
            response.success, response.message = False, str(error)
        self._report()
        return response

    def _receive(self, message: Any) -> None:
        self._newest = message
        if self._settings.log_period and time.monotonic() >= self._logging_due:
            self._logging_due = time.monotonic() + self._settings.log_period
            try:
                if self._frame_log.is_novel(frame := decode_frame(message, "")):
                    self._frame_log.store(frame, self._input.topic)
            except (VineSegError, OSError) as error:
                self._not_logged.note(f"A frame was not logged: {error}")

    def _log_frame(self) -> str:
        if self._newest is None:
            raise VineSegError(self._input.explain_silence())
        entry, new = self._frame_log.store(decode_frame(self._newest, ""), self._input.topic)
        self._preview.show(entry.id)
        return entry.name if new else f"{entry.name} was logged already"

    def _watch(self) -> None:
        self._input.refresh(self._settings.compressed)
        self._report()

    def _report(self) -> None:
        """Publish the status if it has changed. A job that has just ended gets a preview first."""
        job, preview = self._jobs.status, self._preview
        reported = self._reported.get("job"), self._reported.get("state")
        if job.state == "done" and reported != (job.job, "done"):
            with suppress(VineSegError):
                preview.show(preview.shown.id) if preview.shown else preview.show_next()
        warning = preview.error or (self._not_logged.reason if self._not_logged.recent else "")
        values = {
            **asdict(job),
            "error": job.error or warning,
            "previewed": preview.shown.name if preview.shown else "",
            "model_loaded": self._labeller.running or job.state == "running",
        }
        if values != self._reported:
            self._reported = values
            level = DiagnosticStatus.WARN if warning else DiagnosticStatus.OK
            status = DiagnosticStatus(
                level=DiagnosticStatus.ERROR if job.error else level,
                name=self.get_fully_qualified_name()[1:],
                message=job.error or warning or job.remark or job.state,
                values=[KeyValue(key=key, value=str(value)) for key, value in values.items()],
            )
            self._status.publish(status)
