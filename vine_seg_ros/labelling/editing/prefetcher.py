"""Loads the model, and encodes the next frames while a person works on the current one."""

import logging
import os
import sys
import threading
from collections.abc import Callable, Sequence
from typing import Literal

from vine_seg_ros.core.errors import needs_extra
from vine_seg_ros.core.machine.cpu import usable_cores
from vine_seg_ros.datasets.project.project import Project
from vine_seg_ros.labelling.editing.labellers import LabellerLike
from vine_seg_ros.labelling.editing.session import draw_masks, needs_masks
from vine_seg_ros.labelling.errors import describe_error
from vine_seg_ros.labelling.loading import LabellerLoader

log = logging.getLogger(__name__)
NICENESS = 5
MAX_THREADS = 8  # one prompt is too little work for more


class Prefetcher:
    """A thread of lower priority than clicks. `state` and `error` are the model's."""

    def __init__(
        self, project: Project, loader: LabellerLoader, fetch_weights: Callable[[], object]
    ) -> None:
        self.state: Literal["loading", "ready", "unavailable"] = "loading"
        self.error = ""
        self._project, self._loader, self._fetch_weights = project, loader, fetch_weights
        self._frames: list[int] = []
        self._changed, self._first_load_ended = threading.Condition(), threading.Event()
        threading.Thread(target=self._work, name="prefetcher", daemon=True).start()

    def prefetch(self, frames: Sequence[int]) -> None:
        """Prepare these frames in this order, instead of any that were asked for before."""
        with self._changed:
            self._frames = list(frames)
            self._changed.notify()

    def get_labeller(self) -> LabellerLike:
        """The labeller for a session: wait for it to load, and give the caller all cores."""
        self._first_load_ended.wait()
        labeller = self._loader.get()
        _use_threads(min(usable_cores(), MAX_THREADS))
        return labeller

    def _work(self) -> None:
        self._attempt(self._load)
        self._first_load_ended.set()
        # Not idle priority: on a busy machine, a click would then wait for this thread for ever.
        if sys.platform == "linux":
            os.nice(NICENESS)  # of this thread alone
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._frames)
                frame = self._frames.pop(0)
            self._attempt(self._prepare, frame)

    def _attempt(self, work: Callable[..., None], *arguments: int) -> None:
        try:
            work(*arguments)
            self.state, self.error = "ready", ""
        except Exception as error:  # were this thread to end, clicks would wait for ever
            message = describe_error(error)
            if self.state == "loading":
                self.state, self.error = "unavailable", message
                log.warning("Clicks will get no masks: %s", message)

    def _load(self) -> None:
        self._fetch_weights()
        _use_threads(1)  # a second pool of OpenMP threads would slow the one that draws clicks
        self._loader.get()

    def _prepare(self, frame: int) -> None:
        entry, labels = self._project.read(frame)
        if needs_masks(labels):
            draw_masks(self._project, self._loader.get, entry, labels)
        else:
            self._loader.get().prefetch(entry)


def _use_threads(count: int) -> None:
    """Set how many threads torch uses for the calling thread's work."""
    with needs_extra("label"):
        import torch
    if torch.get_num_threads() != count:
        torch.set_num_threads(count)
