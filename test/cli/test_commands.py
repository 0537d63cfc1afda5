import json

import cv2
import numpy as np
import pytest
from support.command import instances, vine_seg

from vine_seg_ros.core.images import write_image
from vine_seg_ros.datasets import rle
from vine_seg_ros.datasets.formats.coco import write_coco
from vine_seg_ros.datasets.formats.reading import read_labels
from vine_seg_ros.datasets.labels import Thresholds


@pytest.fixture(scope="module")
def stills(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stills")
    vine_seg("render", folder, "--stills", "--frames", 3, "--seed", 9)
    return folder


def scores(*paths):
    return json.loads(vine_seg("evaluate", *paths, "--json"))


def test_segment_writes_the_pipelines_masks(pipeline, view, tmp_path):
    write_image(tmp_path / "in" / "row 1" / "é.png", view.image)
    vine_seg("segment", tmp_path / "in", "--out", tmp_path / "out")
    written, expected = instances(tmp_path / "out"), pipeline(view.image)
    assert written["images"][0]["file_name"] == "row 1/é.png"
    threshold = pipeline.detector.confidence
    assert read_labels(tmp_path / "out").thresholds == Thresholds(threshold, threshold)
    assert [each["score"] for each in written["annotations"]] == pytest.approx(
        expected.scores, abs=1e-4
    )
    labels = sum(rle.decode(each["segmentation"]) * each["id"] for each in written["annotations"])
    assert (labels == expected.label_image()).all()


def test_segment_keeps_a_bags_stamps_and_inputs_of_one_name_apart(row_bag, tmp_path):
    vine_seg("segment", row_bag, row_bag, "--out", tmp_path, "--video")
    images = instances(tmp_path)["images"]
    assert len({each["file_name"] for each in images}) == 16
    assert images[3]["stamp_ns"] - images[0]["stamp_ns"] == 200_000_000
    assert cv2.VideoCapture(str(tmp_path / "overlay.mp4")).get(cv2.CAP_PROP_FRAME_COUNT) == 16


def test_given_boxes_are_segmented_and_scored(stills, tmp_path):
    vine_seg("segment", stills / "images", "--boxes", stills, "--out", tmp_path)
    result = scores(tmp_path, stills)
    assert result["box_ap50_95"] == pytest.approx(1)
    assert 0.4 < result["mask_iou"] < 1


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        (["good.jpg", "--confidence", "2"], "from -1 to 1"),
        (["good.jpg", "--runtime", "npu"], "one of auto"),
        (["good.jpg", "--model", "."], "no manifest"),
        (["bad.jpg"], "bad.jpg"),
        (["absent", "bad.jpg"], "does not exist"),
    ],
)
def test_a_failed_run_says_why_and_keeps_the_last_result(view, tmp_path, flags, reason):
    write_image(tmp_path / "good.jpg", view.image)
    (tmp_path / "bad.jpg").write_text("nonsense")
    with write_coco(tmp_path / "out" / "instances.json", {1: "last"}, "vine-seg segment"):
        pass
    assert reason in vine_seg(
        "segment", *flags, "--out", "out", "--video", fails=True, cwd=tmp_path
    )
    assert instances(tmp_path / "out")["categories"] == [{"id": 1, "name": "last"}]
    assert len(list((tmp_path / "out").iterdir())) == 1


def test_segment_does_not_write_over_labels(stills):
    before = instances(stills)
    assert "may hold labels" in vine_seg("segment", stills / "images", "--out", stills, fails=True)
    assert instances(stills) == before


def test_one_images_boxes_are_not_given_to_two_frames(stills, tmp_path):
    inputs = [stills / "images"] * 2
    assert "second frame" in vine_seg(
        "segment", *inputs, "--boxes", stills, "--out", tmp_path, fails=True
    )


def test_render_does_not_write_over_anything(stills):
    assert "not empty" in vine_seg("render", stills, fails=True)


def test_evaluate_counts_misses_and_false_boxes_in_any_format(tmp_path):
    for name in ("a", "b"):
        write_image(tmp_path / "true" / f"{name}.jpg", np.zeros((100, 100, 3), np.uint8))
        (tmp_path / "true" / f"{name}.txt").write_text("0 0.5 0.5 0.2 0.2")
    (tmp_path / "yolo").mkdir()
    (tmp_path / "yolo" / "a.txt").write_text("0 0.1 0.1 0.1 0.1 0.9\n0 0.5 0.5 0.2 0.2 0.8")
    boxes = (([5, 5, 10, 10], 0.9), ([40, 40, 20, 20], 0.8))
    coco = {
        "images": [{"id": 1, "file_name": "photos/a.jpg", "height": 100, "width": 100}],
        "categories": [{"id": 3, "name": "Trunk"}],
        "annotations": [
            {"image_id": 1, "category_id": 3, "bbox": box, "score": score} for box, score in boxes
        ],
    }
    (tmp_path / "coco.json").write_text(json.dumps(coco))
    for predicted in ("yolo", "coco.json"):  # precision 1/2, up to a recall of 1/2
        assert scores(tmp_path / predicted, tmp_path / "true")["box_ap50"] == pytest.approx(
            0.5 * 51 / 101
        )


def test_evaluate_takes_a_bare_list_of_results(stills, tmp_path):
    (tmp_path / "results.json").write_text(json.dumps(instances(stills)["annotations"]))
    result = scores(tmp_path / "results.json", stills)
    assert (result["mask_ap50_95"], result["mask_iou"]) == pytest.approx((1, 1))


def test_the_shipped_detector_on_real_photos_in_both_precisions(data, tmp_path):
    ap50 = {}
    for precision in ("fp32", "auto"):
        vine_seg(
            "segment",
            data / "trunk_boxes/images/val",
            "--out",
            tmp_path,
            "--confidence",
            0.01,
            "--precision",
            precision,
        )
        result = scores(tmp_path, data / "trunk_boxes")
        assert (result["images"], result["true_objects"]) == (51, 116)
        assert (result["confidence_source"], result["confidence"] > 0.01) == ("model", True)
        ap50[precision] = result["box_ap50"]
    assert ap50["fp32"] >= 0.72
    # Against gross damage: on 116 boxes, rounding alone moves AP50 by 0.02 either way.
    assert ap50["auto"] >= ap50["fp32"] - 0.03


def test_doctor_builds_checks_and_times(fake_gpu):
    report = vine_seg("doctor", "--engine-cache", fake_gpu.cache)
    assert "ms a frame: tensorrt fp16" in report
    assert "These settings run on tensorrt" in report
    assert len(list(fake_gpu.cache.glob("*.engine"))) == 2
    fake_gpu.set(FAKE_GPU="")
    assert "no runtime" in vine_seg("doctor", "--runtime", "tensorrt", fails=True)


def test_a_long_recording_on_several_pipelines_keeps_its_order(pipeline, view, tmp_path):
    images = [view.image[160:320, left : left + 192] for left in range(0, 420, 2)]
    for index, image in enumerate(images):
        write_image(tmp_path / "in" / f"{index}.bmp", image)
    vine_seg("segment", tmp_path / "in", "--out", tmp_path, "--threads", 3)
    written = instances(tmp_path)
    assert [each["file_name"] for each in written["images"]] == [f"{n}.bmp" for n in range(210)]
    expected = [(n, x) for n, image in enumerate(images, 1) for x in pipeline(image).boxes[:, 0]]
    found = [(each["image_id"], each["bbox"][0]) for each in written["annotations"]]
    assert len(expected) > 100
    assert np.array(found) == pytest.approx(np.array(expected), abs=0.01)
