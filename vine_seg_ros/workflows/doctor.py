"""`vine-seg doctor`: builds, checks and times the model on every runtime."""

import statistics
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace

from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.perception.pipeline import Pipeline
from vine_seg_ros.perception.settings import ModelSettings
from vine_seg_ros.runtimes.choice import runtimes_for
from vine_seg_ros.runtimes.model_folder import ModelFolder
from vine_seg_ros.runtimes.settings import RUNTIMES
from vine_seg_ros.simulation.workload import workload

SHAPE, TRUNKS, RUNS = (720, 1280), 6, 30


@dataclass(frozen=True)
class Finding:
    """One runtime's result: what runs and its median time, or why nothing does."""

    runtime: str
    detail: str
    milliseconds: float | None = None


def examine(settings: ModelSettings) -> Iterator[Finding]:
    """The runtimes in the order in which `auto` tries them, or just the one in the settings."""
    ModelFolder.open(settings.model)
    image, boxes = workload(SHAPE, TRUNKS)
    usable = list(runtimes_for(settings.runtime))
    for runtime in RUNTIMES if settings.runtime == "auto" else usable:
        if runtime not in usable:
            yield Finding(
                runtime, "not for this machine" if runtime == "openvino" else "no NVIDIA GPU"
            )
            continue
        try:
            pipeline = Pipeline(replace(settings, runtime=runtime))
            times = []
            for _ in range(RUNS):
                started = time.perf_counter()
                pipeline.detect(image)
                pipeline.segment(image, boxes).label_image()
                times.append(time.perf_counter() - started)
        except VineSegError as error:
            yield Finding(runtime, str(error).split(f"  {runtime}: ", 1)[-1])
        else:
            yield Finding(runtime, pipeline.runtime, statistics.median(times) * 1000)
