"""`segment --boxes`: takes each frame's boxes from labels instead of from the detector."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from vine_seg_ros.batch.inference import FrameItem, unique_name
from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.datasets.labels import LabelSet, image_finder
from vine_seg_ros.frames.instances import Instances

log = logging.getLogger(__name__)


def with_boxes(items: Iterable[FrameItem], labels: LabelSet) -> Iterator[FrameItem]:
    """Give each frame its labelled boxes, and drop the frames that the labels do not list."""
    find, used, matched, unmatched = image_finder(labels.images), set[str](), set[str](), 0
    for item in items:
        if not item.frame:
            yield item
            continue
        name = unique_name(item.frame.name, item.task.number, used)
        if (labelled := find(name)) is None:
            unmatched += 1
            continue
        if labelled.shape != item.frame.image.shape[:2]:
            raise VineSegError(f"the boxes of {name} are for an image of another size")
        if labelled.name in matched:
            raise VineSegError(f"{name} is the second frame that fits {labelled.name} in --boxes")
        matched.add(labelled.name)
        scores = np.array([each.score for each in labelled.objects], np.float32)
        classes = [labels.categories[each.category] for each in labelled.objects]
        found = Instances.of_boxes(labelled.shape, labelled.boxes, scores, classes)
        yield FrameItem(item.task, replace(item.frame, name=name), found)
    if unmatched and not matched:
        raise VineSegError("no frame has the name of an image in --boxes")
    if unmatched:
        log.warning("%d frames are not in --boxes and were left out", unmatched)
