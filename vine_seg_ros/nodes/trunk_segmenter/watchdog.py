"""Ends the node if inference keeps failing or hangs: after a CUDA error, only a restart helps."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from vine_seg_ros.core.errors import VineSegError

FAILURES, FAILING_SECONDS = 10, 5.0  # in a row, on any cameras
HANGING_SECONDS = 30.0


class Watchdog:
    """The inference thread reports to it, and the executor checks it."""

    def __init__(self) -> None:
        self._started: float | None = None
        self._failures, self._first_failure, self._fatal = 0, 0.0, ""

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """Wrap one inference, to time it and to count its failure."""
        self._started = time.monotonic()
        try:
            yield
            self._failures = 0
        except Exception as error:
            self._failures += 1
            if self._failures == 1:
                self._first_failure = time.monotonic()
            lasted = time.monotonic() - self._first_failure
            if self._failures >= FAILURES and lasted > FAILING_SECONDS:
                self._fatal = f"inference has failed {self._failures} times in a row: {error}"
            raise
        finally:
            self._started = None

    def check(self) -> None:
        """Raise if the process should end, for launch to start it again."""
        if (started := self._started) and time.monotonic() - started > HANGING_SECONDS:
            self._fatal = f"inference has hung for {HANGING_SECONDS:g} seconds"
        if self._fatal:
            raise VineSegError(self._fatal)
