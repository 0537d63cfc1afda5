"""Gets the model and the next frames ready while a person works on this one."""

import logging
import os
import sys
import threading
from collections.abc import Callable, Sequence

from vine_seg_ros.core.errors import VineSegError, needs_extra
from vine_seg_ros.core.machine.cpu import usable_cores
from vine_seg_ros.labelling.session import EditingSession

log = logging.getLogger(__name__)
NICENESS = 5
MAX_THREADS = 8  # one prompt is too small for more


class Prefetcher:
    """A thread that gives way to clicks. `state` is for the page to show."""

    def __init__(self, clicking: EditingSession, fetch_weights: Callable[[], object]) -> None:
        self.state, self.error = "loading", ""
        self._clicking, self._fetch_weights = clicking, fetch_weights
        self._wanted: list[int] = []
        self._changed, self._loaded = threading.Condition(), threading.Event()
        threading.Thread(target=self._work, name="ahead", daemon=True).start()

    def want(self, frames: Sequence[int]) -> None:
        """These frames, in this order, instead of any that were wanted before."""
        with self._changed:
            self._wanted = list(frames)
            self._changed.notify()

    def wait_for_model(self) -> None:
        """Return once the first attempt to load it has ended; this thread then gets all cores."""
        self._loaded.wait()
        if self.state == "ready":
            _use_threads(min(usable_cores(), MAX_THREADS))

    def _work(self) -> None:
        self._attempt(self._load)
        self._loaded.set()
        # Not idle priority: on a busy machine, a click would then wait for this thread for ever.
        if sys.platform == "linux":
            os.nice(NICENESS)  # of this thread alone
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._wanted)
                frame = self._wanted.pop(0)
            self._attempt(self._prepare, frame)

    def _attempt(self, work: Callable[..., None], *arguments: int) -> None:
        try:
            work(*arguments)
            self.state, self.error = "ready", ""
        except (VineSegError, OSError) as error:
            if self.state != "ready" and not self.error:
                self.state, self.error = "unavailable", str(error)
                log.warning("Clicks will not work: %s", error)

    def _load(self) -> None:
        self._fetch_weights()
        _use_threads(1)  # a second team of OpenMP threads would slow the one that answers clicks
        _ = self._clicking.labeller

    def _prepare(self, frame: int) -> None:
        entry = self._clicking.project.entry(frame)
        if entry.state == "waiting":
            self._clicking.relabel(frame)
        else:
            self._clicking.labeller.prefetch(entry)


def _use_threads(count: int) -> None:
    """For the calling thread's work in torch."""
    with needs_extra("label"):
        import torch
    if torch.get_num_threads() != count:
        torch.set_num_threads(count)
