"""The shipped models on real photos, as they run by default.

Of these, they were trained on side_view and on robot_rows without the three photos of the person.
"""

import numpy as np
import pytest
from support.accuracy import box_scores, largest_only, mask_scores

from vine_seg_ros.core.images import find_files, read_image
from vine_seg_ros.datasets.formats.reading import read_labels
from vine_seg_ros.geometry.boxes import areas, box_iou, intersections

# The person in three photos of robot_rows; model-labelled.
PERSON = {"004": (175, 65, 258, 497), "006": (298, 137, 360, 478), "010": (120, 122, 190, 480)}


# The targets. Once a model meets one, its test fails until this mark is taken off.
not_met_yet = pytest.mark.xfail(raises=AssertionError, strict=True, reason="see the model card")


@pytest.fixture(scope="module")
def scores(pipeline, data):
    return box_scores(pipeline, read_labels(data / "vineyards" / "val.json"))


@pytest.fixture(scope="module")
def orchard(pipeline, data):
    return mask_scores(pipeline, largest_only(read_labels(data / "orchard")))


@not_met_yet
def test_trunks_in_unseen_vineyards_meet_the_targets(scores):
    trunks = scores["trunk"].mean
    assert trunks.ap50 >= 0.58
    assert trunks.recall >= 0.70
    assert trunks.on_other_class <= 0.05


@not_met_yet
def test_masks_are_as_wide_as_the_trunks(orchard):
    _, widths = orchard
    assert widths.mean() == pytest.approx(1, abs=0.03)


def test_trunks_and_posts_are_found_in_unseen_vineyards(scores):
    trunks, posts = scores["trunk"].mean, scores["post"].mean
    # Just under the model card's figures. Raise them with each better model.
    assert trunks.ap50 >= 0.44
    assert trunks.recall >= 0.53
    assert trunks.precision >= 0.70
    assert trunks.on_other_class <= 0.11
    assert posts.ap50 >= 0.36


@pytest.mark.parametrize("name", PERSON)
def test_no_trunk_is_found_on_a_person(pipeline, data, name):
    boxes = pipeline.detect(read_image(data / "unlabelled" / "robot_rows" / f"{name}.jpg")).boxes
    on_person = areas(intersections(boxes, np.array([PERSON[name]])))[:, 0] / areas(boxes)
    assert (on_person < 0.5).all()


def test_most_photos_from_a_robot_get_upright_masks(pipeline, data):
    photos = find_files(data / "unlabelled" / "robot_rows")
    results = [pipeline(read_image(path)) for path in photos]
    assert np.mean([each.label_image().any() for each in results]) > 0.75  # some show no vine
    sizes = np.concatenate([each.boxes[:, 2:] - each.boxes[:, :2] for each in results])
    assert np.median(sizes[:, 1] / sizes[:, 0]) > 2


def test_a_large_trunk_in_plain_view_is_found(pipeline, data):
    labels = read_labels(data / "vineyards" / "train.json")
    (photo,) = (each for each in labels.images if each.name == "side_view/009.jpg")
    trunks = photo.boxes[[each.category == 1 and not each.crowd for each in photo.objects]]
    found = pipeline.detect(read_image(photo.path)).boxes
    assert box_iou(trunks, found)[areas(trunks).argmax()].max() > 0.5


def test_masks_are_about_as_wide_as_the_trunks(orchard):
    ious, widths = orchard
    assert ious.mean() > 0.83
    assert widths.mean() == pytest.approx(1, abs=0.05)
