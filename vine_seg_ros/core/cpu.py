"""What this machine's processor can do."""

import os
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


def default_threads() -> int:
    """Threads for inference."""
    return min(usable_cores(), MOST_USEFUL_THREADS)
