"""Builds an engine from ONNX. The cache runs this module as a child process.

A build takes minutes, cannot be interrupted, and holds on to its memory until its process ends.
"""

import json
import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.core.files import replacing
from vine_seg_ros.perception.runtimes.protocol import Graph


def build_engine(
    trt: Any, graph: Graph, timing_cache: Path, configure: Callable[[Any], None] | None = None
) -> bytes:
    """A serialised engine. `configure` may change the builder's configuration before the build.

    `timing_cache` keeps how long each layer's kernels took, so that a later build of the same
    layers, as in a fine-tuned model, need not time them again.
    """
    logger = trt.Logger(trt.Logger.WARNING)
    builder = trt.Builder(logger)
    is_version_8 = trt.__version__.startswith("8.")
    network = builder.create_network(
        1 << int(trt.NetworkDefinitionCreationFlag.EXPLICIT_BATCH) if is_version_8 else 0
    )
    parser = trt.OnnxParser(network, logger)
    if not parser.parse_from_file(str(graph.path)):
        reasons = "; ".join(str(parser.get_error(index)) for index in range(parser.num_errors))
        raise VineSegError(f"TensorRT cannot parse {graph.path}: {reasons}")

    config = builder.create_builder_config()
    # From version 11 there is no flag, and the graph's own types decide.
    if graph.precision == "fp16" and hasattr(trt.BuilderFlag, "FP16"):
        config.set_flag(trt.BuilderFlag.FP16)
    first = network.get_input(0)
    if -1 in tuple(first.shape):
        profile = builder.create_optimization_profile()
        shapes = (
            tuple(
                wanted if side == -1 else side
                for side, wanted in zip(tuple(first.shape), shape, strict=True)
            )
            for shape in (graph.smallest, graph.usual, graph.largest)
        )
        profile.set_shape(first.name, *shapes)
        config.add_optimization_profile(profile)
        if is_version_8:  # lets several contexts use the profile, as later versions always do
            config.set_preview_feature(trt.PreviewFeature.PROFILE_SHARING_0806, True)
    timings = _attach_timings(config, timing_cache)
    if configure:
        configure(config)
    engine = builder.build_serialized_network(network, config)
    if engine is None:
        raise VineSegError(f"TensorRT cannot build an engine from {graph.path}")
    if timings is not None and (serialised := timings.serialize()) is not None:
        with suppress(OSError), replacing(timing_cache) as scratch:
            scratch.write_bytes(bytes(serialised))
    return bytes(engine)


def _attach_timings(config: Any, path: Path) -> Any:
    """The stored timings, or new ones if those are absent or damaged."""
    for stored in (path.read_bytes() if os.access(path, os.R_OK) else b"", b""):
        timings = config.create_timing_cache(stored)
        if timings is not None and config.set_timing_cache(timings, ignore_mismatch=False):
            return timings
    return None


def _end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)  # returns when the parent's end of the pipe closes
    os._exit(1)


def main() -> None:
    """Build the graph that argv describes, and write the engine to standard output."""
    threading.Thread(target=_end_with_parent, daemon=True).start()
    with os.fdopen(os.dup(1), "wb") as result:
        os.dup2(2, 1)  # whatever TensorRT prints must not end up in the engine
        import tensorrt

        timing_cache, path, precision, *shapes = json.loads(sys.argv[1])
        graph = Graph(Path(path), precision, *map(tuple, shapes))
        try:
            result.write(build_engine(tensorrt, graph, Path(timing_cache)))
        except VineSegError as error:
            sys.exit(str(error))


if __name__ == "__main__":
    main()
