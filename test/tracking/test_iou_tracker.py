import cv2
import numpy as np

from vine_seg_ros.frames.instances import Instances
from vine_seg_ros.tracking.tracker import Tracker


def test_each_trunk_of_a_real_row_keeps_its_id_across_the_image(data, pipeline):
    tracker, columns = Tracker(), {}
    for number, path in enumerate(sorted((data / "row_sequence").glob("*.jpg"))):
        found = pipeline.detect(cv2.imread(str(path)))
        found = tracker.associate(found, number * 33_000_000, None).found
        for name, (x1, y1, x2, y2) in zip(found.ids, found.boxes, strict=True):
            if y1 > 600 and y2 > 1000:  # the front row's trunks leave by the bottom edge
                columns.setdefault(name, []).append((x1 + x2) / 2)
    journeys = [each for each in columns.values() if len(each) > 3]
    assert len(journeys) == 4
    assert all(each[0] > 1300 and each[-1] < 400 for each in journeys)


def test_a_post_and_a_trunk_that_change_places_keep_their_own_ids():
    tracker, boxes = Tracker(), np.float32([[100, 100, 130, 400], [115, 100, 145, 400]])
    for number in range(6):
        classes = ("trunk", "post") if number % 2 else ("post", "trunk")
        found = Instances.of_boxes((480, 640), boxes, classes=classes)
        ids = tracker.associate(found, number * 33_000_000, None).found.ids
        assert dict(zip(classes, ids, strict=True)) == {"post": 1, "trunk": 2}
