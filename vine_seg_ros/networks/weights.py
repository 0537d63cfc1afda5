"""Rebuilds a network from stored weights, whose names and shapes tell its architecture."""

from collections.abc import Mapping

from torch import Tensor

from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.networks.detector import Detector
from vine_seg_ros.networks.segmenter import Segmenter


def network_of(weights: Mapping[str, Tensor]) -> Detector | Segmenter:
    """The detector or the segmenter of a model folder of any format, with these weights."""
    network: Detector | Segmenter
    if "score.weight" in weights:
        classes, width = weights["score.weight"].shape[:2]
        network = Detector(classes, width=width)
    else:
        network = Segmenter(square="context.fuse.0.weight" in weights)
    if network.state_dict().keys() != weights.keys():
        raise VineSegError("its weights are of another architecture than ours, as from `compare`")
    network.load_state_dict(weights)
    return network
