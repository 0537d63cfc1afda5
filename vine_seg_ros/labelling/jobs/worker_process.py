"""Runs functions in a child process of idle priority.

It is a process because only its end really frees torch's memory, and because a crash in it does not
end the caller.
"""

import logging
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing import resource_tracker
from multiprocessing.connection import Connection
from typing import Any, TypeVar

from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.core.machine.cpu import usable_cores
from vine_seg_ros.core.progress import Progress, silent
from vine_seg_ros.labelling.errors import describe_error

T = TypeVar("T")
SECONDS_TO_END = 1.0


class WorkerProcess:
    """A child process that runs one call at a time. Functions and their arguments must pickle."""

    def __init__(self, spare_cores: int = 0) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, child_end = context.Pipe()
        threads = max(usable_cores() - spare_cores, 1)
        self._process = context.Process(target=_serve, args=(child_end, threads), daemon=True)
        # The child inherits the blocked SIGINT, so Ctrl-C cannot interrupt its imports either.
        resource_tracker.ensure_running()  # started later, it would unblock SIGINT
        blocked = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            self._process.start()
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, blocked)
        child_end.close()
        assert self._process.pid
        with suppress(AttributeError, OSError):  # only Linux has this
            os.sched_setscheduler(self._process.pid, os.SCHED_IDLE, os.sched_param(0))

    @property
    def alive(self) -> bool:
        """Whether the process is still running."""
        return self._process.is_alive()

    def call(self, function: Callable[[Progress], T], progress: Progress = silent) -> T:
        """Call `function(progress)` in the child, and relay its progress, log and errors."""
        try:
            self._pipe.send(function)
            while True:
                kind, value = self._pipe.recv()
                if kind == "progress":
                    progress(*value)
                elif kind == "log":
                    logging.getLogger("vine_seg_ros").log(*value)
                else:
                    break
        except (EOFError, OSError) as error:
            self._process.join(SECONDS_TO_END)
            raise VineSegError(
                f"the worker process ended with status {self._process.exitcode}; "
                "-9 usually means that memory ran out"
            ) from error
        if kind == "error":
            raise VineSegError(value)
        result: T = value
        return result

    def close(self) -> None:
        """End the process, from any thread. A call that is running raises."""
        self._process.terminate()
        self._process.join(SECONDS_TO_END)
        self._process.kill()
        self._process.join()


class _ToParent(logging.Handler):
    def __init__(self, pipe: Connection) -> None:
        super().__init__()
        self._pipe = pipe

    def emit(self, record: logging.LogRecord) -> None:
        self._pipe.send(("log", (record.levelno, self.format(record))))


def _serve(pipe: Connection, threads: int) -> None:
    os.environ["OMP_NUM_THREADS"] = str(threads)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # so that scratch files are removed
    threading.Thread(target=_end_with_parent, daemon=True).start()
    logging.getLogger("vine_seg_ros").addHandler(_ToParent(pipe))
    with suppress(EOFError, BrokenPipeError):
        while True:
            pipe.send(_outcome(pipe.recv(), lambda *values: pipe.send(("progress", values))))


def _outcome(function: Callable[[Progress], Any], progress: Progress) -> tuple[str, Any]:
    try:
        return "result", function(progress)
    except Exception as error:
        return "error", describe_error(error)


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
