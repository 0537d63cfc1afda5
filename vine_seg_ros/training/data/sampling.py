"""Which source, site and image a training sample comes from."""

from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import PurePosixPath
from typing import TypeVar

import numpy as np

from vine_seg_ros.core.arrays import Array
from vine_seg_ros.datasets.labels import LabelledImage, LabelSet

T = TypeVar("T")
FULL_SHARE_FROM = 30  # images; a site with fewer gets less, or they would be learnt by heart


def site_weights(images: Sequence[LabelledImage]) -> Array:
    """Each image's probability, such that the sites get equal shares. A site is a folder."""
    sites = [PurePosixPath(each.name).parent for each in images]
    sizes = Counter(sites)
    weights = np.array([min(FULL_SHARE_FROM / sizes[each], 1.0) for each in sites])
    return np.asarray(weights / weights.sum())


def once_each(prepare: Callable[[LabelSet], T], sources: Sequence[LabelSet]) -> list[T]:
    """Map the sources. One that is repeated, to give it a larger share, is prepared only once."""
    unique = {id(source): source for source in sources}
    prepared = {key: prepare(source) for key, source in unique.items()}
    return [prepared[id(source)] for source in sources]
