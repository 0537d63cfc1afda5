"""What the node publishes, as a separate process over real DDS."""

import time

import cv2
import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import Point, PointStamped
from sensor_msgs.msg import CompressedImage
from support.robot import SECOND, exchange, frame, until

from vine_seg_ros.messages.reading import image_of, stamp_of
from vine_seg_ros.messages.results import TOPICS
from vine_seg_ros.nodes.common.ros import MESSAGES


def labels_of(mask):
    dtype = {"mono16": "<u2", "mono8": "u1"}[mask.encoding]
    return np.frombuffer(mask.data, dtype).reshape(mask.height, mask.width)


def boxes_of(message):
    rows = [
        (
            each.bbox.center.position.x,
            each.bbox.center.position.y,
            each.bbox.size_x / 2,
            each.bbox.size_y / 2,
        )
        for each in message.detections
    ]
    return np.array([(x - w, y - h, x + w, y + h) for x, y, w, h in rows]).reshape(-1, 4)


def test_the_node_gives_the_pipelines_result_under_the_inputs_header(robot, pipeline, view):
    robot.start()
    topics = TOPICS.keys() - {"trunks", "markers", "target/points"}  # those have another frame
    outputs = [robot.output(topic) for topic in topics]
    sent = frame(view.image, 123_000_000_456, "rgb8", "cam_optical")
    answers = dict(zip(topics, exchange(robot.camera(), sent, *outputs), strict=True))
    expected = pipeline(view.image)

    assert len(expected) >= 3
    assert (labels_of(answers["mask"]) == expected.label_image()).all()
    assert boxes_of(answers["detections"]) == pytest.approx(expected.boxes)
    hypotheses = [each.results[0].hypothesis for each in answers["detections"].detections]
    assert [(each.class_id, each.score) for each in hypotheses] == [
        ("trunk", score) for score in expected.scores
    ]
    assert all(answer.header == sent.header for answer in answers.values())
    assert answers["overlay"].encoding == "rgb8"
    assert (image_of(answers["overlay"]) != view.image).any(2)[expected.label_image() > 0].all()
    report = robot.diagnostics()
    assert (report["runtime"], report["model_hash"]) == (pipeline.runtime, pipeline.model_hash)


def test_empty_frames_bad_frames_and_new_resolutions(robot, pipeline, view):
    robot.start()
    masks, detections, camera = robot.output("mask"), robot.output("detections"), robot.camera()
    mask, found = exchange(camera, frame(np.full((48, 64, 3), 90, np.uint8), 1), masks, detections)
    assert (labels_of(mask).any(), found.detections) == (False, [])

    short, unknown = frame(view.image, 2), frame(view.image, 3)
    short.step, unknown.encoding = 5, "jpegxl"
    for bad in (short, unknown):
        camera.publish(bad)
    large = cv2.resize(view.image, (1281, 721))
    assert (
        labels_of(exchange(camera, frame(large, 4), masks)) == pipeline(large).label_image()
    ).all()
    assert [stamp_of(each) for each in masks] == [1, 4]
    assert "step is 5" in robot.log
    report = robot.diagnostics()
    assert (report["level"], report["skipped"]) == (DiagnosticStatus.WARN, "2")
    assert "jpegxl" in report["message"]


def test_compressed_input_follows_the_remapped_base_topic(robot, pipeline, view):
    robot.start(remap={"image": "front/image_raw"}, compressed=True)
    masks, camera = (
        robot.output("mask"),
        robot.camera("front/image_raw/compressed", CompressedImage),
    )
    cut, whole = (MESSAGES.jpeg(MESSAGES.header(stamp, "camera"), view.image) for stamp in (1, 2))
    cut.data = cut.data[:5000]
    camera.publish(cut)
    until(lambda: "cut short" in robot.log)
    assert (
        labels_of(exchange(camera, whole, masks)) == pipeline(image_of(whole)).label_image()
    ).all()
    assert len(masks) == 1


def select(robot, box):
    robot.camera("trunk_segmenter/select", PointStamped).publish(
        PointStamped(point=Point(x=float(box[0] + box[2]) / 2, y=float(box[1] + box[3]) / 2))
    )
    time.sleep(0.3)


def test_the_modes_and_a_selected_target(robot, pipeline, view):
    robot.start(segment="on_demand")
    outputs = [robot.output(topic) for topic in ("mask", "detections", "target", "target/mask")]
    camera, expected = robot.camera(), pipeline(view.image)
    nearest = int(expected.boxes[:, 3].argmax())
    chosen = 1 if nearest == 0 else 0

    def send(image=view.image):
        mask, found, target, target_mask = exchange(
            camera, frame(image, SECOND + len(outputs[0])), *outputs
        )
        return (
            set(np.unique(labels_of(mask))[1:] - 1),
            len(found.detections),
            boxes_of(target),
            labels_of(target_mask),
        )

    segmented, count, target, _ = send()
    assert (segmented, count, len(target)) == (set(), len(expected), 0)
    select(robot, expected.boxes[chosen])
    segmented, _, target, target_mask = send()
    assert segmented == {chosen}
    assert target == pytest.approx(expected.boxes[[chosen]])
    assert (
        target_mask == pipeline.segment(view.image, expected, [chosen]).mask(chosen) * 255
    ).all()

    _, _, target, target_mask = send(np.full_like(view.image, 90))
    assert (len(target), target_mask.any()) == (0, False)
    for mode, wanted in (("nearest", {chosen, nearest}), ("none", set())):
        assert robot.set(segment=mode).successful
        assert send()[:2] == (wanted, len(expected))


@pytest.mark.parametrize("use_sim_time", [False, True])
def test_time_that_jumps_back_resets_the_target_and_stops_nothing(
    robot, pipeline, view, use_sim_time
):
    robot.start(use_sim_time=use_sim_time)
    targets, camera = robot.output("target"), robot.camera()
    exchange(camera, frame(view.image, 100 * SECOND), targets)
    select(robot, pipeline(view.image).boxes[0])
    for seconds in (101, 100, 101):
        exchange(camera, frame(view.image, seconds * SECOND), targets)
    assert [len(each.detections) for each in targets] == [0, 1, 0, 0]
    assert robot.diagnostics()["published"] == "4"


def test_the_overlay_is_small_and_rare(robot, view):
    robot.start(overlay_rate=0.1, overlay_width=320)
    masks, overlays, camera = (
        robot.output("mask"),
        robot.output("overlay/compressed"),
        robot.camera(),
    )
    for stamp in range(5):
        exchange(camera, frame(view.image, stamp), masks)
    assert [image_of(each).shape for each in until(lambda: overlays)] == [(240, 320, 3)]
