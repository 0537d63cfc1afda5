"""Times our pipeline's stages. It imports only public names, so it can time another checkout."""

import inspect
import time
from dataclasses import replace

THREADS = 2


class Stopwatch(dict):
    """Seconds by stage."""

    def timed(self, stage, work, *arguments):
        started = time.perf_counter()
        result = work(*arguments)
        self[stage] = self.get(stage, 0) + time.perf_counter() - started
        return result


def ours(runtime, precision):
    """All of it: a BGR frame in, a full-resolution label image out."""
    from vine_seg_ros import Pipeline
    from vine_seg_ros.perception.settings import ModelSettings

    pipeline, watch = (
        Pipeline(ModelSettings(runtime=runtime, precision=precision, threads=THREADS)),
        Stopwatch(),
    )

    def watched(stage, loaded):
        return replace(loaded, network=lambda batch: watch.timed(stage, loaded.network, batch))

    detector = vars(pipeline.detector)
    (name,) = (name for name, value in detector.items() if hasattr(value, "network"))
    detector[name] = watched("detector", detector[name])
    pipeline.segmenter = watched("segmenter", pipeline.segmenter)

    def run(image, boxes):
        watch.clear()
        watch.timed("boxes", pipeline.detect, image)
        found = watch.timed("crop and paste", pipeline.segment, image, boxes)
        watch.timed("label image", found.label_image)
        watch["boxes"] -= watch["resize"] + watch["detector"]
        watch["crop and paste"] -= watch["segmenter"]
        return dict(watch)

    kind = inspect.getmodule(pipeline.detector).Letterbox
    resize = kind.apply
    kind.apply = lambda letterbox, image: watch.timed("resize", resize, letterbox, image)
    return run
