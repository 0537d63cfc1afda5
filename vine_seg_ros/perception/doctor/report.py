"""Loads the model on every runtime, and puts the findings into lines of text."""

import logging
import re
import statistics
import sys
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache, partial
from logging.handlers import BufferingHandler
from pathlib import Path

from vine_seg_ros.core.arrays import Boxes, Image
from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.perception.doctor.agreement import deviations, mask_agreement
from vine_seg_ros.perception.doctor.machine import describe_machine
from vine_seg_ros.perception.doctor.timing import time_stages
from vine_seg_ros.perception.pipeline import Pipeline
from vine_seg_ros.perception.runtimes.model_folder import ModelFolder
from vine_seg_ros.perception.runtimes.selection import runtimes_for
from vine_seg_ros.perception.runtimes.settings import RUNTIMES
from vine_seg_ros.perception.runtimes.tensorrt.cache import forget_failed_builds
from vine_seg_ros.perception.settings import ModelSettings
from vine_seg_ros.simulation.workload import workload

SHAPE, TRUNKS, RUNS = (720, 1280), 6, 30
Line = tuple[str, str]  # a heading, and the text beside it


def report(settings: ModelSettings) -> Iterator[str]:
    """The report's lines as they become known. It ends in an error if the model cannot be used."""
    for heading, text in _examine(settings):
        text = _without_folders(text, settings)
        yield f"{heading:<17} {text}" if heading else text


def _without_folders(text: str, settings: ModelSettings) -> str:
    """Reduce paths to file names, since a folder's name can identify the user."""
    known = settings.model, settings.engine_cache, Path(settings.detector).parent, Path.home()
    for folder in (Path(each).expanduser() for each in known):  # these may be relative, or spaced
        if folder.name:
            text = re.sub(rf"(?<![\w./]){re.escape(str(folder))}/", "/folder/", text)
    return re.sub(r"(?<![\w.])/(?:[^\s/]+/)+", "", text)


def _examine(settings: ModelSettings) -> Iterator[Line]:
    """The lines of the machine and of each runtime, in the order of `auto`, or of the one set."""
    ModelFolder.open(settings.model)
    yield from describe_machine().items()
    yield "", ""
    forget_failed_builds(settings.engine_cache)
    frame = workload(SHAPE, TRUNKS)
    reference = cache(partial(_float32_on_the_cpu, settings))
    usable, agreeing = list(runtimes_for(settings.runtime)), {}
    for runtime in RUNTIMES if settings.runtime == "auto" else usable:
        if runtime not in usable:
            reason = "not for this machine" if runtime == "openvino" else "no NVIDIA GPU"
            yield runtime, f"unavailable: {reason}"
            continue
        try:
            one = replace(settings, runtime=runtime)
            agreeing[runtime] = yield from _examine_runtime(one, *frame, reference)
        except VineSegError as error:
            yield runtime, f"unavailable: {str(error).split(f'  {runtime}: ', 1)[-1]}"
    if not agreeing:
        raise VineSegError("no runtime can run this model")
    chosen = next(iter(agreeing))
    yield "", ""
    yield (
        "",
        f"Timed at {SHAPE[1]}×{SHAPE[0]} with {TRUNKS} trunks. These settings run on {chosen}.",
    )
    if not agreeing[chosen]:
        raise VineSegError(f"{chosen} gives wrong results; set another precision or runtime")


def _examine_runtime(
    settings: ModelSettings, image: Image, boxes: Boxes, reference: Callable[[], Pipeline | None]
) -> Generator[Line, None, bool]:
    """One runtime's lines. Returns whether it agrees with float32."""
    started = time.perf_counter()
    with _warnings() as warnings:
        pipeline = Pipeline(settings)
    loading = time.perf_counter() - started
    frames, stages = time_stages(pipeline, image, boxes, RUNS)
    float32 = reference()
    measured = deviations(pipeline, float32, settings)
    agrees = all(each.acceptable for each in measured.values())

    verdict = "ok" if agrees else "WRONG"
    yield (
        settings.runtime,
        f"{verdict}, {statistics.median(frames):.1f} ms a frame: {pipeline.runtime}",
    )
    yield "  model", f"{pipeline.model_hash}, loaded in {loading:.1f} s"
    yield "  frames", f"the first {frames[0]:.1f} ms, the slowest of {RUNS} {max(frames):.1f} ms"
    yield "  stages, in ms", ", ".join(f"{name} {each:.1f}" for name, each in stages.items())
    for name, each in measured.items():
        inputs = f"the worst of {each.inputs} inputs" if each.inputs > 1 else "its probe"
        yield f"  {name}", f"{each.worst:.2%} off float32 on {inputs}; limit {each.limit:.0%}"
    if float32:
        found = f"{len(pipeline.detect(image))} boxes for {len(float32.detect(image))} in float32"
        iou = mask_agreement(pipeline, float32, image, boxes)
        yield "  the timed frame", f"{found}; the masks agree at IoU {iou:.3f}"
    yield from (("  warning", each.getMessage()) for each in warnings)
    return agrees


def _float32_on_the_cpu(settings: ModelSettings) -> Pipeline | None:
    """What the others are compared with; None if this machine has no CPU runtime."""
    for runtime in ("onnxruntime", "openvino"):
        with suppress(VineSegError), _warnings():
            return Pipeline(replace(settings, runtime=runtime, precision="fp32"))
    return None


@contextmanager
def _warnings() -> Iterator[list[logging.LogRecord]]:
    """Capture what runtime selection logs in the block, instead of printing it."""
    handler, log = (
        BufferingHandler(sys.maxsize),
        logging.getLogger("vine_seg_ros.perception.runtimes.selection"),
    )
    log.addHandler(handler)
    log.propagate = False
    try:
        yield handler.buffer
    finally:
        log.propagate = True
        log.removeHandler(handler)
