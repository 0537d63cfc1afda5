"""What this machine's processor can do."""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path

MOST_USEFUL_THREADS = (
    4  # these networks are too small to gain from more, and the robot needs the rest
)


@cache
def has_any(*features: str) -> bool:
    """Whether Linux lists one of these instruction sets."""
    listing = Path("/proc/cpuinfo")
    return listing.exists() and not set(features).isdisjoint(listing.read_text().split())


def usable_cores() -> int:
    """The cores that this process may use."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return cores or 1


def give_way(task: int = 0) -> None:
    """Let a process, or this thread, run only when nothing else wants to. Linux alone can."""
    with suppress(AttributeError, OSError):
        os.sched_setscheduler(task, os.SCHED_IDLE, os.sched_param(0))


def default_threads() -> int:
    """Threads for inference."""
    return min(usable_cores(), MOST_USEFUL_THREADS)
