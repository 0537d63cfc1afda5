import importlib.util
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vine_seg_ros import Pipeline, VineSegError
from vine_seg_ros.geometry.boxes import box_iou
from vine_seg_ros.geometry.overlaps import resolve_overlaps
from vine_seg_ros.perception.segmenter import segment_boxes
from vine_seg_ros.perception.settings import DetectionSettings, ModelSettings


def iou(first, second):
    return (first & second).sum() / (first | second).sum()


def tallest(found, count):
    return np.argsort(found.boxes[:, 1] - found.boxes[:, 3])[:count]


def test_the_near_trunks_of_a_rendered_row_get_their_masks(pipeline, view):
    found = pipeline(view.image)
    for index in tallest(view.trunks, 3):
        match = box_iou(view.trunks.boxes, found.boxes)[index].argmax()
        assert iou(found.mask(match), view.trunks.mask(index)) > 0.5
    assert (np.diff(found.scores) <= 0).all()


def test_the_halves_make_the_whole_and_masks_stay_in_their_boxes(pipeline, view):
    whole = pipeline(view.image)
    labels = pipeline.segment(view.image, pipeline.detect(view.image).boxes.tolist()).label_image()
    assert (labels == whole.label_image()).all()
    for number, (x1, y1, x2, y2) in enumerate(whole.bounds, 1):
        assert (labels[y1:y2, x1:x2] == number).sum() == (labels == number).sum()


def test_a_trunk_at_the_frames_edge_keeps_its_mask(pipeline, view):
    index = tallest(view.trunks, 1)[0]
    left = int(view.trunks.boxes[index, 0])
    found = pipeline.segment(view.image[:, left:], view.trunks.boxes[index] - (left, 0, left, 0))
    assert iou(found.mask(0), view.trunks.mask(index)[:, left:]) > 0.6


@pytest.mark.parametrize("shape", [(1, 1), (2, 3000), (721, 333), (480, 640)])
def test_a_blank_frame_of_any_shape_gives_an_empty_result(pipeline, shape):
    found = pipeline(np.full((*shape, 3), 90, np.uint8))
    assert (len(found), found.boxes.shape, found.label_image().shape) == (0, (0, 4), shape)


def test_boxes_that_are_empty_or_outside_give_empty_masks(pipeline, view):
    found = pipeline.segment(view.image, [[5, 5, 5, 5], [-90, -90, -9, -9], [700, 0, 800, 90]])
    assert len(found) == 3
    assert not found.label_image().any()


@pytest.mark.parametrize(
    "image", [None, np.zeros((9, 9), np.uint8), np.zeros((9, 9, 3)), np.zeros((0, 9, 3), np.uint8)]
)
def test_what_is_no_bgr_image_is_refused(pipeline, image):
    with pytest.raises(VineSegError, match="the image"):
        pipeline(image)


@pytest.mark.parametrize(
    "boxes", [[[1, 2, 3]], [[9, 0, 1, 5]], [[0, 0, np.nan, 5]], [[0, 0, 5, 5]] * 1001]
)
def test_bad_boxes_are_refused(pipeline, view, boxes):
    with pytest.raises(VineSegError, match="boxes"):
        pipeline.segment(view.image, boxes)


def test_settings_thin_out_the_boxes(pipeline, view):
    everything = pipeline.detect(view.image)
    picky = Pipeline(ModelSettings(), DetectionSettings(confidence=float(everything.scores[2])))
    assert len(picky.detect(view.image)) == (everything.scores >= everything.scores[2]).sum()
    picky.detection = DetectionSettings(max_detections=2)
    assert len(picky.detect(view.image)) == 2
    with pytest.raises(VineSegError, match="no class 'bunch', only trunk, post"):
        Pipeline(ModelSettings(), DetectionSettings(classes=("bunch",)))


def test_posts_come_with_masks_but_only_when_asked_for(pipeline, view):
    both = Pipeline(ModelSettings(), DetectionSettings(classes=("trunk", "post")))(view.image)
    trunks = pipeline(view.image)
    assert set(trunks.classes) == {"trunk"}
    assert (both.boxes[np.array(both.classes) == "trunk"] == trunks.boxes).all()
    (index,) = tallest(view.posts, 1)
    match = box_iou(view.posts.boxes, both.boxes)[index].argmax()
    assert both.classes[match] == "post"
    assert iou(both.mask(match), view.posts.mask(index)) > 0.5


@pytest.mark.parametrize(("trunk", "post", "expected"), [(0.6, 0.8, ()), (0.8, 0.6, ("trunk",))])
@pytest.mark.parametrize("row", [4, 5], ids=["in one cell", "in the next cell"])
def test_of_an_object_that_scores_as_both_the_better_class_wins(trunk, post, expected, row):
    grid, tested = np.zeros((1, 6, 8, 8), np.float32), Pipeline.load()
    grid[0, :4], grid[0, 4, 4, 4], grid[0, 5, row, 4] = 24, trunk, post
    tested.detector.loaded = replace(tested.detector.loaded, network=lambda _: grid)
    assert tested.detect(np.zeros((64, 64, 3), np.uint8)).classes == expected


def test_each_box_gets_the_narrowest_crop_that_holds_it_and_its_own_mask(pipeline):
    shapes, image = [], np.zeros((100, 1200, 3), np.uint8)
    boxes = np.array(
        [[100 * n, 0, 100 * n + width, 100] for n, width in enumerate([20, 90, 50] * 4)]
    )
    for number, (x1, _, x2, _) in enumerate(boxes):
        image[: 8 * number + 8, x1:x2] = 255

    def white(crops):
        shapes.append(crops.shape[:3])
        return crops[:, None, ..., 0] - 200.0

    masks = segment_boxes(replace(pipeline.segmenter, network=white), image, boxes, (48, 80, 128))
    assert sorted(shapes) == [(4, 128, 48), (4, 128, 80), (4, 128, 128)]
    assert [each.any(1).sum() for each in masks] == pytest.approx(range(8, 104, 8), abs=1)


def test_a_network_that_turns_to_nan_raises(pipeline, view):
    broken = replace(pipeline.segmenter, network=lambda crops: np.full((1, 1, 32, 32), np.nan))
    with pytest.raises(VineSegError, match="not finite"):
        segment_boxes(broken, view.image, view.trunks.boxes[:1], [128])


@given(st.integers(0, 2**32 - 1), st.integers(1, 6))
def test_a_contested_pixel_goes_to_the_most_probable_trunk(seed, count):
    rng = np.random.default_rng(seed)
    corners = rng.integers(0, 10, (count, 2))
    bounds = np.hstack([corners, corners + rng.integers(0, 10, (count, 2))])
    logits = [rng.integers(-1, 4, (y2 - y1, x2 - x1)) for x1, y1, x2, y2 in bounds]
    full, owners = np.zeros((count + 1, 20, 20)), np.zeros((20, 20), int)
    for number, ((x1, y1, x2, y2), mask) in enumerate(
        zip(bounds, resolve_overlaps(logits, bounds), strict=True), 1
    ):
        full[number, y1:y2, x1:x2] = logits[number - 1]
        owners[y1:y2, x1:x2] += mask * number
    assert (owners == full.argmax(0)).all()


@pytest.mark.parametrize("runtime", ["auto", "openvino"])
def test_segmenting_needs_no_torch_or_ros_and_stores_only_compiled_networks(
    tmp_path, monkeypatch, runtime
):
    if runtime == "openvino" and not importlib.util.find_spec(runtime):
        pytest.skip("no OpenVINO")
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY")
    code = (
        f"import sys, vine_seg_ros as v; v.Pipeline.load(runtime='{runtime}'); print(*sys.modules)"
    )
    # OpenVINO's telemetry keeps quiet where it sees CI.
    done = subprocess.run(
        ["env", "-u", "CI", "-u", "XDG_CACHE_HOME", f"HOME={tmp_path}", sys.executable, "-c", code],
        capture_output=True,
        text=True,
        check=True,
    )
    assert not {"torch", "rclpy", "openvino_telemetry"} & set(done.stdout.split())
    assert not [
        path
        for path in tmp_path.rglob("*")
        if path.suffix not in (".engine", ".lock", ".openvino") and path.is_file()
    ]


def test_unwanted_classes_do_not_crowd_out_a_wanted_one(monkeypatch, view):
    monkeypatch.setattr("vine_seg_ros.perception.detector.MOST_CANDIDATES", 1)
    grid, tested = np.zeros((1, 6, 8, 8), np.float32), Pipeline.load()
    grid[0, :4], grid[0, 4, 1, 1], grid[0, 5, 6, 6] = 6, 0.5, 0.9
    tested.detector.merges_boxes = False  # as a user's YOLO
    tested.detector.loaded = replace(tested.detector.loaded, network=lambda _: grid)
    assert tested.detect(view.image[:64, :64]).classes == ("trunk",)
