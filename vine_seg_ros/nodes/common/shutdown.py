"""Turns SIGINT and SIGTERM into a request to shut down, which a node follows between two steps.

A signal handler must not raise. It runs wherever the main thread happens to be, often inside
rclpy, which turns the exception into a RuntimeError or swallows it.
"""

import os
import signal
import sys
import threading
import time
from contextlib import suppress
from typing import NoReturn

SIGNALS = (signal.SIGINT, signal.SIGTERM)
SECONDS_TO_CLOSE = 2.5  # after the signal; then the process exits, whatever it is doing
_requested = threading.Event()


def exit_on_signal() -> None:
    """Let a signal end the process at once. For start-up, while there is nothing to release."""
    for number in SIGNALS:
        signal.signal(number, lambda *_: exit_now(0))


def request_on_signal() -> None:
    """From now on, a signal makes `check` and `sleep` raise SystemExit."""
    # Python writes to this pipe as soon as a signal arrives, even if the main thread is in C code.
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
    for number in SIGNALS:
        signal.signal(number, lambda *_: None)
    threading.Thread(target=_await_signal, args=(reader,), name="shutdown", daemon=True).start()


def check() -> None:
    """Raise SystemExit if a signal has arrived."""
    if _requested.is_set():
        raise SystemExit


def sleep(seconds: float) -> None:
    """Like `time.sleep`, but raise SystemExit as soon as a signal arrives."""
    _requested.wait(seconds)
    check()


def exit_now(status: int) -> NoReturn:
    """End the process without Python's teardown, which crashes if a model is still loading."""
    with suppress(OSError):  # the reader of a pipe may have ended on the same Ctrl-C
        sys.stdout.flush()
    os._exit(status)


def _await_signal(reader: int) -> None:
    while os.read(reader, 1)[0] not in SIGNALS:
        pass
    _requested.set()
    time.sleep(SECONDS_TO_CLOSE)
    os._exit(0)
