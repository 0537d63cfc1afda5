"""What this machine's processor can do."""

import os
from functools import cache
from pathlib import Path

MOST_USEFUL_THREADS = 4  # these networks gain nothing from more, and the robot needs the rest


@cache
def instruction_sets() -> frozenset[str]:
    """The CPU's feature flags, as /proc/cpuinfo lists them."""
    listing = Path("/proc/cpuinfo")
    lines = listing.read_text().splitlines() if listing.exists() else []
    return frozenset(
        next((e for e in lines if e.startswith(("flags", "Features"))), "").split()[2:]
    )


def has_any(*features: str) -> bool:
    """Whether the processor has one of these instruction sets."""
    return not instruction_sets().isdisjoint(features)


def usable_cores() -> int:
    """The cores that this process may use."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return cores or 1


def default_threads() -> int:
    """The default number of threads for inference."""
    return min(usable_cores(), MOST_USEFUL_THREADS)
