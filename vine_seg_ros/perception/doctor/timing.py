"""Times a pipeline's stages."""

import statistics
import time
from dataclasses import replace

from vine_seg_ros.core.arrays import Array, Boxes, Image
from vine_seg_ros.perception.pipeline import Pipeline
from vine_seg_ros.perception.runtimes.protocol import Network


class _Stopwatch:
    """A `Network` that adds up the seconds that another one takes."""

    def __init__(self, network: Network) -> None:
        self.input_shape, self.input_dtype = network.input_shape, network.input_dtype
        self.on_gpu, self._network, self.seconds = network.on_gpu, network, 0.0

    def __call__(self, batch: Array) -> Array:
        started = time.perf_counter()
        output = self._network(batch)
        self.seconds += time.perf_counter() - started
        return output


def time_stages(
    pipeline: Pipeline, image: Image, boxes: Boxes, count: int
) -> tuple[list[float], dict[str, float]]:
    """Each frame's time, and each stage's median, in milliseconds.

    The pipeline's networks stay wrapped in stopwatches afterwards.
    """
    detector = _Stopwatch(pipeline.detector.loaded.network)
    segmenter = _Stopwatch(pipeline.segmenter.network)
    pipeline.detector.loaded = replace(pipeline.detector.loaded, network=detector)
    pipeline.segmenter = replace(pipeline.segmenter, network=segmenter)
    runs = []
    for _ in range(count):
        detector.seconds = segmenter.seconds = 0.0
        started = time.perf_counter()
        pipeline.detect(image)
        detected = time.perf_counter()
        pipeline.segment(image, boxes).label_image()
        runs.append(
            {
                "detector": detector.seconds,
                "resize and NMS": detected - started - detector.seconds,
                "segmenter": segmenter.seconds,
                "crops and masks": time.perf_counter() - detected - segmenter.seconds,
            }
        )
    medians = {name: statistics.median(run[name] for run in runs) * 1000 for name in runs[0]}
    return [sum(run.values()) * 1000 for run in runs], medians
