"""What the benchmarks share."""

import re
import time
from pathlib import Path

OUT = Path(__file__).parents[1] / "out" / "benchmarks"
DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def peak_megabytes(pid):
    """The most resident memory that a running process has had."""
    return (
        int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024 / 1e6
    )


def seconds(function, *arguments):
    """How long one call takes."""
    started = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - started


def print_table(title, header, rows):
    """In Markdown, ready for the docs."""
    print(f"\n{title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print(
            "|",
            " | ".join(f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in row),
            "|",
        )
