"""Keeps built engines. One is valid for one graph, TensorRT version, GPU model and precision."""

import fcntl
import hashlib
import json
import logging
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import TypeVar

from vine_seg_ros.core.files import replacing
from vine_seg_ros.perception.runtimes.protocol import Graph
from vine_seg_ros.perception.runtimes.selection import BuildError
from vine_seg_ros.perception.runtimes.settings import cache_folder

log = logging.getLogger(__name__)
T = TypeVar("T")
SECONDS_BETWEEN_REPORTS = 10


def cached_engine(graph: Graph, platform: str, folder: str, load: Callable[[bytes], T | None]) -> T:
    """Load the graph's engine; build it first if there is none, or if `load` gives None.

    A failed FP16 build is recorded and not tried again, since FP32 can take its place.
    """
    root = cache_folder(folder)
    key = hashlib.sha256(graph.path.read_bytes())
    key.update(
        repr((platform, graph.precision, graph.smallest, graph.usual, graph.largest)).encode()
    )
    path = (
        root
        / f"{graph.path.name.partition('.')[0]}-{graph.precision}-{key.hexdigest()[:16]}.engine"
    )

    def stored() -> bytes:
        return path.read_bytes() if path.exists() else b""

    # Engines appear whole, so reading needs no lock, and a read-only cache works.
    if (refused := stored()) and (engine := load(refused)) is not None:
        return engine
    root.mkdir(parents=True, exist_ok=True)
    with path.with_suffix(".lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            log.info("Waiting for another process to build %s", path.name)
            fcntl.flock(lock, fcntl.LOCK_EX)
        failure = path.with_suffix(".failed")
        if failure.exists():
            raise BuildError(
                f"its build failed before, and `vine-seg doctor` tries again: {failure.read_text()}"
            )
        try:
            if (plan := stored()) in (refused, b""):
                log.info(
                    "Building %s for %s. This happens once and can take minutes.", path, platform
                )
                timings = f"timings-{hashlib.sha256(platform.encode()).hexdigest()[:16]}.cache"
                plan = _build_in_child(graph, root / timings)
                with replacing(path) as scratch:
                    scratch.write_bytes(plan)
            if (engine := load(plan)) is None:
                raise BuildError(f"TensorRT cannot load the engine that it has just built, {path}")
        except BuildError as error:
            if graph.precision == "fp16":
                with suppress(OSError), replacing(failure) as scratch:
                    scratch.write_text(str(error))
            raise
    return engine


def forget_failed_builds(folder: str) -> None:
    """Delete the records of failed builds, so that they are tried again."""
    for failure in cache_folder(folder).glob("*.failed"):
        with suppress(OSError):  # a read-only cache
            failure.unlink()


def _build_in_child(graph: Graph, timing_cache: Path) -> bytes:
    shapes = graph.smallest, graph.usual, graph.largest
    job = json.dumps([str(timing_cache), str(graph.path), graph.precision, *shapes])
    command = [sys.executable, "-m", "vine_seg_ros.perception.runtimes.tensorrt.build", job]
    started = time.monotonic()
    with (
        TemporaryFile() as plan,
        TemporaryFile() as messages,
        # In a session of its own, Ctrl-C reaches us alone; the child ends when its input closes.
        subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=plan, stderr=messages, start_new_session=True
        ) as child,
    ):
        try:
            while not _ends_within(child, SECONDS_BETWEEN_REPORTS):
                log.info(
                    "Still building %s after %.0f s", graph.path.name, time.monotonic() - started
                )
        finally:
            child.kill()
        if child.returncode:
            messages.seek(0)
            ending = messages.read().decode(errors="replace").strip()[-1000:]
            raise BuildError(f"the engine build ended with status {child.returncode}: {ending}")
        plan.seek(0)
        return plan.read()


def _ends_within(child: "subprocess.Popen[bytes]", seconds: float) -> bool:
    try:
        child.wait(seconds)
    except subprocess.TimeoutExpired:
        return False
    return True
