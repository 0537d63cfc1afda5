"""The labeller node's previewed frame, and the clicks on it."""

import logging
import queue
import threading
from collections.abc import Callable
from functools import partial

from geometry_msgs.msg import PointStamped
from rclpy.node import Node

from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.datasets.labels import LabelledImage
from vine_seg_ros.datasets.project.project import Entry, Project
from vine_seg_ros.datasets.prompts import NEGATIVE, POSITIVE, Point
from vine_seg_ros.frames.drawing import draw_instances
from vine_seg_ros.labelling import operations
from vine_seg_ros.labelling.dropclick.settings import LabelSettings, WeightSettings
from vine_seg_ros.labelling.jobs.worker_process import WorkerProcess
from vine_seg_ros.labelling.loading import sam_folder
from vine_seg_ros.labelling.session import answer_in_helper, store_click
from vine_seg_ros.messages.reading import RAW, stamp_of
from vine_seg_ros.nodes.common.ros import LATCHED_QOS, MESSAGES, class_of

log = logging.getLogger(__name__)
SPARE_CORES = 1  # for the robot
MOST_WAITING = 1000  # clicks


class Review:
    """Clicks are stored as they arrive; a thread then has a helper process draw them, in order."""

    def __init__(
        self,
        node: Node,
        project: Project,
        weights: WeightSettings,
        settings: LabelSettings,
        idle_seconds: float,
    ) -> None:
        self.shown: Entry | None = None
        self.error = ""  # of the last click
        self._project, self._weights, self._idle_seconds = project, weights, idle_seconds
        self._answer = partial(answer_in_helper, project.folder, weights, settings)
        self._helper: WorkerProcess | None = None
        self._work: queue.Queue[Callable[[], None] | None] = queue.Queue()
        self._showing, self._closed = threading.RLock(), False
        self._preview, self._mask = (
            node.create_publisher(class_of(RAW), f"~/{name}", LATCHED_QOS)
            for name in ("preview", "mask")
        )
        for action in ("click", "grow", "trim", "reject"):
            node.create_subscription(
                PointStamped, f"~/{action}", partial(self._on_point, action), MOST_WAITING
            )
        self._thread = threading.Thread(target=self._serve, name="clicks", daemon=True)
        self._thread.start()

    @property
    def model_loaded(self) -> bool:
        """Whether a helper process is up for clicks."""
        return self._helper is not None

    def show(self, frame: int) -> Entry:
        """Make this the previewed frame, and publish it at its full size."""
        with self._showing:
            entry, labels = self._project.read(frame)
            drawn = tuple(each for each in labels.kept if each.category != operations.UNDECIDED)
            found = LabelledImage(entry.name, entry.shape, drawn).instances(self._project.classes())
            header = MESSAGES.header(entry.stamp_ns or 0, entry.frame_id)
            picture = draw_instances(entry.image(), found)
            self.shown = entry
            self._mask.publish(MESSAGES.label_image(header, found))
            self._preview.publish(MESSAGES.image(header, picture, "rgb8"))
        return entry

    def show_next(self) -> str:
        """Go round the unreviewed frames: the doubtful first, and last those that wait."""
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
            entry, labels = self._project.read(self.shown.id)
            if entry.state == "waiting":
                raise VineSegError(f"{entry.name} is not labelled yet; call ~/label")
            if entry.revision != self.shown.revision:
                self.show(entry.id)
                raise VineSegError(f"{entry.name} has changed; look at the new preview")
            self.shown = self._project.edit(entry.id, labels.accepted(), entry.revision)[0]
        return entry.name

    def close(self) -> None:
        """Stored clicks that are not drawn yet wait for the next `~/label`."""
        self._closed = True
        self._work.put(None)
        if helper := self._helper:
            helper.close()
        self._thread.join(1)

    def _on_point(self, action: str, message: PointStamped) -> None:
        try:
            if self._work.qsize() >= MOST_WAITING:
                raise VineSegError(f"{MOST_WAITING} clicks are waiting already")
            entry, kind = self._frame_of(message), NEGATIVE if action == "trim" else POSITIVE
            click = operations.click_at(message.point.x, message.point.y, entry.shape, kind)
            if action == "click":
                store_click(self._project, entry.id, click)
            self._work.put(partial(self._apply, action, entry.id, click))
        except VineSegError as error:
            self._refuse(error)

    def _frame_of(self, message: PointStamped) -> Entry:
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

    def _apply(self, action: str, frame: int, click: Point) -> None:
        entry, labels = self._project.read(frame)
        if action == "reject":
            index = operations.object_near(labels, click, under=True)
            self._project.edit(frame, operations.rejected(labels, index), entry.revision)
        else:
            sam_folder(self._project, self._weights)
            if self._helper is None or not self._helper.alive:
                self._helper = WorkerProcess(SPARE_CORES)
            self._helper.call(partial(self._answer, frame, None if action == "click" else click))
        self.error = ""
        self.show(frame)

    def _serve(self) -> None:
        while not self._closed:
            try:
                if work := self._work.get(timeout=self._idle_seconds if self._helper else None):
                    work()
            except queue.Empty:
                if self._helper:
                    self._helper.close()
                self._helper = None
            except VineSegError as error:
                self._refuse(error)

    def _refuse(self, error: VineSegError) -> None:
        if not self._closed:
            self.error = str(error)
            log.warning("The click was not answered: %s", error)
