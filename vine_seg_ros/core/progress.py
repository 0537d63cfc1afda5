"""The callback by which a job reports its progress."""

from collections.abc import Callable

Progress = Callable[[int, int | None, str], None]  # done, total if known, a short remark


def silent(done: int, total: int | None, remark: str) -> None:
    """A `Progress` that ignores the reports."""
