"""What the benchmarks share."""

import platform
import re
import time
from pathlib import Path

from vine_seg_ros.core.machine.cpu import has_any

OUT = Path(__file__).parents[1] / "out" / "benchmarks"
DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def peak_megabytes(pid):
    """The most resident memory that a running process has had."""
    return (
        int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024 / 1e6
    )


def processor():
    """Its name, with the instruction sets that decide how fast INT8 and bfloat16 are."""
    name = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    sets = [each for each in ("avx2", "avx_vnni", "avx512_vnni", "avx512_bf16") if has_any(each)]
    return f"{name[1] if name else platform.machine()} ({', '.join(sets)})"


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
