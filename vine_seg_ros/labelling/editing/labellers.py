"""Where a session's labeller runs: in the page's own process, or in a worker for the node."""

import threading
from collections.abc import Callable
from functools import lru_cache, partial
from operator import methodcaller
from pathlib import Path
from typing import Protocol

from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.core.progress import Progress
from vine_seg_ros.datasets.project.history import FrameLabels
from vine_seg_ros.datasets.project.project import Entry, Project
from vine_seg_ros.datasets.prompts import Point
from vine_seg_ros.labelling.dropclick.settings import LabelSettings, WeightSettings
from vine_seg_ros.labelling.jobs.worker_process import WorkerProcess
from vine_seg_ros.labelling.loading import LabellerLoader, sam_folder


class LabellerLike(Protocol):
    """What a session needs of DropClick's `Labeller`."""

    def label(self, entry: Entry, labels: FrameLabels) -> FrameLabels:
        """Return the labels with masks for their clicks, and with new proposals."""

    def correct(self, entry: Entry, labels: FrameLabels, index: int, click: Point) -> FrameLabels:
        """Return the labels after a click that grows or trims the object at `index`."""


GetLabeller = Callable[[], LabellerLike]  # may have to load the model first


class WorkerLabeller:
    """The labeller in a worker process, which starts on demand and ends after `idle_seconds`.

    The calling process never imports torch, and gets the model's memory back.
    """

    def __init__(
        self,
        project: Project,
        weights: WeightSettings,
        settings: LabelSettings,
        idle_seconds: float,
        spare_cores: int,
    ) -> None:
        self._project, self._weights, self._settings = project, weights, settings
        self._idle_seconds, self._spare_cores = idle_seconds, spare_cores
        self._worker: WorkerProcess | None = None
        self._idle_timer: threading.Timer | None = None
        self._lock, self._closed = threading.Lock(), False

    @property
    def running(self) -> bool:
        """Whether the worker process is up."""
        return self._worker is not None

    def label(self, entry: Entry, labels: FrameLabels) -> FrameLabels:
        return self._call(methodcaller("label", entry, labels))

    def correct(self, entry: Entry, labels: FrameLabels, index: int, click: Point) -> FrameLabels:
        return self._call(methodcaller("correct", entry, labels, index, click))

    def close(self) -> None:
        """End the worker for good, from any thread. A call that is running raises."""
        self._closed = True
        if worker := self._worker:
            worker.close()

    def _call(self, method: Callable[[LabellerLike], FrameLabels]) -> FrameLabels:
        sam_folder(self._project, self._weights)  # what is missing is found without a process
        with self._lock:
            if self._closed:
                raise VineSegError("the labeller is closed")
            if self._idle_timer:
                self._idle_timer.cancel()
            if self._worker is None or not self._worker.alive:
                self._worker = WorkerProcess(self._spare_cores)
            arguments = self._project.folder, self._weights, self._settings, method
            try:
                return self._worker.call(partial(_call_in_worker, *arguments))
            finally:
                self._idle_timer = threading.Timer(self._idle_seconds, self._end_idle_worker)
                self._idle_timer.daemon = True
                self._idle_timer.start()

    def _end_idle_worker(self) -> None:
        with self._lock:
            # A call may have come between this timer's end and the lock.
            if self._worker and threading.current_thread() is self._idle_timer:
                self._worker.close()
                self._worker = None


@lru_cache(1)  # keeps the model between calls
def _loader_in_worker(
    folder: Path, weights: WeightSettings, settings: LabelSettings
) -> LabellerLoader:
    return LabellerLoader(Project.open(folder), weights, settings)


def _call_in_worker(
    folder: Path,
    weights: WeightSettings,
    settings: LabelSettings,
    method: Callable[[LabellerLike], FrameLabels],
    progress: Progress,
) -> FrameLabels:
    return method(_loader_in_worker(folder, weights, settings).get())
