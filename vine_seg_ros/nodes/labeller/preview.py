"""The labeller node's previewed frame: publishes it, and turns points on it into edits."""

import logging
import threading
from concurrent.futures import Future
from functools import partial

from geometry_msgs.msg import PointStamped
from rclpy.node import Node

from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.datasets.labels import LabelledImage
from vine_seg_ros.datasets.project.project import Entry
from vine_seg_ros.frames.drawing import draw_instances
from vine_seg_ros.labelling.editing.session import MAX_QUEUED, EditingSession, EditResult
from vine_seg_ros.labelling.editing.tools import Edit
from vine_seg_ros.labelling.errors import describe_error
from vine_seg_ros.labelling.operations import UNDECIDED, click_at
from vine_seg_ros.messages.reading import RAW, stamp_of
from vine_seg_ros.nodes.common.ros import LATCHED_QOS, MESSAGES, class_of

log = logging.getLogger(__name__)
TOOL_OF_TOPIC = {"click": "add", "grow": "grow", "trim": "trim", "reject": "reject"}


class Preview:
    """Publishes `~/preview` and `~/mask`, and subscribes to a topic of points for each tool."""

    def __init__(self, node: Node, session: EditingSession) -> None:
        self.shown: Entry | None = None
        self.error = ""  # of the last click
        self._session, self._project = session, session.project
        self._showing, self._closed = threading.RLock(), False
        self._preview, self._mask = (
            node.create_publisher(class_of(RAW), f"~/{name}", LATCHED_QOS)
            for name in ("preview", "mask")
        )
        for topic, tool in TOOL_OF_TOPIC.items():
            node.create_subscription(
                PointStamped, f"~/{topic}", partial(self._on_point, tool), MAX_QUEUED
            )

    def show(self, frame: int) -> Entry:
        """Make this the previewed frame, and publish it at its full size."""
        with self._showing:
            entry, labels = self._project.read(frame)
            drawn = tuple(each for each in labels.kept if each.category != UNDECIDED)
            found = LabelledImage(entry.name, entry.shape, drawn).instances(self._project.classes())
            header = MESSAGES.header(entry.stamp_ns or 0, entry.frame_id)
            picture = draw_instances(entry.image(), found)
            self.shown = entry
            self._mask.publish(MESSAGES.label_image(header, found))
            self._preview.publish(MESSAGES.image(header, picture, "rgb8"))
        return entry

    def show_next(self) -> str:
        """Cycle through the unreviewed frames: the least confident first, the unlabelled last."""
        ids = self._project.doubtful_first("proposed") + self._project.doubtful_first("waiting")
        if not ids:
            raise VineSegError("no frame is left to review")
        place = ids.index(self.shown.id) + 1 if self.shown and self.shown.id in ids else 0
        return self.show(ids[place % len(ids)]).name

    def accept(self) -> str:
        """Mark the previewed frame reviewed, provided that it is as it was shown."""
        with self._showing:
            if self.shown is None:
                raise VineSegError("no frame is previewed; call ~/next")
            entry = self._project.entry(self.shown.id)
            if entry.state == "waiting":
                raise VineSegError(f"{entry.name} is not labelled yet; call ~/label")
            if entry.revision != self.shown.revision:
                self.show(entry.id)
                raise VineSegError(f"{entry.name} has changed; look at the new preview")
            edit = Edit("accept", revision=entry.revision)
            self.shown = self._session.store(entry.id, edit).entry  # a service answers at once
        return entry.name

    def close(self) -> None:
        """Publish nothing more, and drop the edits that are queued."""
        with self._showing:
            self._closed = True
        self._session.close()

    def _on_point(self, tool: str, message: PointStamped) -> None:
        try:
            entry = self._frame_of(message)
            point = click_at(message.point.x, message.point.y, entry.shape)[:2]
            # Without `at`, grow and trim take the nearest object.
            edit = Edit(tool, [point], at=point if tool == "reject" else None)
            self._session.submit(entry.id, edit).add_done_callback(self._on_edited)
        except VineSegError as error:
            self._report(str(error))

    def _on_edited(self, done: Future[EditResult]) -> None:
        with self._showing:
            if self._closed:
                return
            try:
                result = done.result()
                self._report(result.model_error)
                if not result.model_error:
                    self.show(result.entry.id)
            except Exception as error:
                self._report(describe_error(error))

    def _frame_of(self, message: PointStamped) -> Entry:
        """The frame with the point's stamp and frame id, or for stamp zero the previewed one."""
        stamp_ns, camera = stamp_of(message), message.header.frame_id
        if not stamp_ns:
            if self.shown is None:
                raise VineSegError("no frame is previewed; call ~/log_frame or ~/next")
            return self.shown
        found = [each for each in self._project.stamped(stamp_ns) if camera in ("", each.frame_id)]
        if self.shown and self.shown.id in {each.id for each in found}:
            return self.shown
        if len(found) != 1:
            raise VineSegError(
                f"the project has {len(found) or 'no'} frames with the stamp {stamp_ns} ns "
                f"and the frame id {camera!r}"
            )
        return found[0]

    def _report(self, error: str) -> None:
        self.error = error
        if error:
            log.warning("The click failed: %s", error)
