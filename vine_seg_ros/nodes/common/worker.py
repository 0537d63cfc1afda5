"""A worker thread that drops old jobs in favour of new ones."""

import logging
import threading
from collections import Counter
from collections.abc import Callable, Hashable

log = logging.getLogger(__name__)
SECONDS_TO_FINISH = 1.5


class Worker:
    """Holds one waiting job for each key, and serves the keys in turn.

    A newer job takes the waiting one's place in line, so a fast camera cannot starve a slow one.
    """

    def __init__(self, name: str) -> None:
        self.dropped: Counter[Hashable] = Counter()
        self._waiting: dict[Hashable, Callable[[], None]] = {}
        self._changed = threading.Condition(threading.Lock())
        self._closed = False
        self._thread = threading.Thread(target=self._work, name=name, daemon=True)
        self._thread.start()

    def offer(self, key: Hashable, job: Callable[[], None]) -> None:
        """Queue a job in place of any that waits under its key, and return. Ignored once closed."""
        with self._changed:
            if not self._closed:
                self.dropped[key] += key in self._waiting
                self._waiting[key] = job
                self._changed.notify()

    def close(self) -> None:
        """Drop the waiting jobs, and give the running one a moment to finish."""
        with self._changed:
            self._closed = True
            self._waiting.clear()  # a job refers to this worker's owner
            self._changed.notify()
        self._thread.join(SECONDS_TO_FINISH)

    def _work(self) -> None:
        while job := self._next():
            try:
                job()
            except Exception:
                log.exception("The %s thread goes on after an error", self._thread.name)
            del job  # an idle thread must not keep a frame, or a replaced model, alive

    def _next(self) -> Callable[[], None] | None:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._closed)
            return None if self._closed else self._waiting.pop(next(iter(self._waiting)))
