"""Shows progress as a bar on a terminal, or as a line every 30 seconds in a log."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich import progress as bars
from rich.console import Console

from vine_seg_ros.core.progress import Progress

SECONDS_BETWEEN_LINES = 30


@contextmanager
def showing_progress(label: str) -> Iterator[Progress]:
    """Yield the `Progress` callback to pass to a job."""
    console = Console(stderr=True)
    columns = (
        label,
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TimeRemainingColumn(),
        "{task.description}",
    )
    printed = time.monotonic()
    with bars.Progress(
        *columns,
        console=console,
        transient=True,
        disable=not console.is_terminal,
        refresh_per_second=2,
    ) as bar:
        task = bar.add_task("", total=None)

        def report(done: int, total: int | None, remark: str) -> None:
            nonlocal printed
            bar.update(task, completed=done, total=total, description=remark)
            if not console.is_terminal and time.monotonic() - printed > SECONDS_BETWEEN_LINES:
                printed = time.monotonic()
                console.out(f"{label} {done}/{total or '?'} {remark}")

        yield report
