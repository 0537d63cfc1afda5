"""How a job tells its caller how far it is."""

from collections.abc import Callable

Progress = Callable[[int, int | None, str], None]  # done, total if known, a short remark


def silent(done: int, total: int | None, remark: str) -> None:
    """Report to nobody."""
