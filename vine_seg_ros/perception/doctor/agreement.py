"""Measures how far a pipeline's results are from those in float32."""

from dataclasses import dataclass

import numpy as np

from vine_seg_ros.core.arrays import Array, Boxes, Image
from vine_seg_ros.perception.pipeline import Pipeline
from vine_seg_ros.perception.runtimes.model_folder import NETWORKS, ModelFolder, file_of
from vine_seg_ros.perception.runtimes.probe import TOLERANCE, Probe
from vine_seg_ros.perception.runtimes.protocol import Dims
from vine_seg_ros.perception.runtimes.selection import LoadedNetwork
from vine_seg_ros.perception.settings import ModelSettings


@dataclass(frozen=True)
class Deviation:
    """A network's worst `Probe.deviation` over some inputs, and the limit for its precision."""

    worst: float
    limit: float
    inputs: int

    @property
    def acceptable(self) -> bool:
        """Whether it is within the limit. An output that is not finite is not."""
        return self.worst <= self.limit


def deviations(
    pipeline: Pipeline, reference: Pipeline | None, settings: ModelSettings
) -> dict[str, Deviation]:
    """Each network's deviation on its probe and, on a GPU, from `reference` at every input shape.

    A user's own detector is left out: it has no probe, and its boxes are checked when it loads.
    """
    folder, found = ModelFolder.open(settings.model), {}
    for name in ("segmenter",) if settings.detector else NETWORKS:
        loaded = _networks(pipeline)[name]
        probes = [Probe.read(file_of(folder.path, name, "probe"))]
        if reference and loaded.network.on_gpu:  # there each shape has its own CUDA graph
            batches = [_at_shape(probes[0].batch, shape) for shape in loaded.graph.expected]
            probes += [Probe(each, _networks(reference)[name].network(each)) for each in batches]
        worst = np.max([each.deviation(loaded.network(each.batch)) for each in probes])
        found[name] = Deviation(float(worst), TOLERANCE[loaded.graph.precision], len(probes))
    return found


def mask_agreement(pipeline: Pipeline, reference: Pipeline, image: Image, boxes: Boxes) -> float:
    """The IoU of all pixels that the two pipelines mask in these boxes; 1 if neither masks any.

    It compares two runtimes with each other, and involves no true labels.
    """
    ours, theirs = (each.segment(image, boxes).label_image() > 0 for each in (pipeline, reference))
    union = np.count_nonzero(ours | theirs)
    return float(np.count_nonzero(ours & theirs) / union) if union else 1.0


def _networks(pipeline: Pipeline) -> dict[str, LoadedNetwork]:
    return {"detector": pipeline.detector.loaded, "segmenter": pipeline.segmenter}


def _at_shape(batch: Array, shape: Dims) -> Array:
    """Crop a batch around its centre to another shape, or tile it where the shape is larger."""
    for axis, side in enumerate(shape):
        batch = batch.take(np.arange(side) + (batch.shape[axis] - side) // 2, axis, mode="wrap")
    return batch
