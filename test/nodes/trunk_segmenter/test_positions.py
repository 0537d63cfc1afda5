import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from geometry_msgs.msg import PointStamped
from sensor_msgs.msg import CameraInfo
from support.drives import OPTICAL, Shot
from support.robot import exchange, frame, until
from tf2_msgs.msg import TFMessage

from vine_seg_ros.messages.reading import stamp_of
from vine_seg_ros.nodes.common.ros import LATCHED_QOS, MESSAGES

EXAMPLE = Path(__file__).parents[3] / "examples" / "reach_for_trunk.py"
SCRIPTED = [str(Path(__file__).parents[2] / "support" / "scripted_node.py")]
OWN_TF = {"/tf": "tf", "/tf_static": "tf_static"}


def shot_at(travelled):
    shot = Shot(travelled, make=MESSAGES)
    shot.image = frame(shot.view.image, shot.stamp, frame_id=OPTICAL)
    return shot


def position(pose):
    return np.array([pose.position.x, pose.position.y, pose.position.z])


def test_posts_are_not_placed_and_no_tf_or_depth_is_read_in_vain(robot):
    robot.start(SCRIPTED, remap={**OWN_TF, "depth": "eye/depth"})
    camera, shot = robot.camera(), shot_at(0)
    outputs = trunks, detections, masks = list(map(robot.output, ("trunks", "detections", "mask")))

    def work(image):
        """How often a frame has the odometry looked up, and depth decoded."""
        start = len(robot.log)
        exchange(camera, image, *outputs)
        return tuple(map(robot.log[start:].count, ("looks up odom", "decodes depth")))

    robot.camera("eye/depth").publish(shot.depth)
    until(lambda: work(shot.image) and "depth" not in robot.diagnostics()["missing"])
    assert work(shot.image) == (0, 0)  # there is no calibration

    robot.camera("tf_static", TFMessage, LATCHED_QOS).publish(shot.mount)
    robot.camera("camera_info", CameraInfo).publish(shot.info)
    robot.camera("tf", TFMessage).publish(shot.odometry)
    until(lambda: work(shot.image) and trunks[-1].detections)
    assert work(shot.image) == (1, 1)

    post, *others = detections[-1].detections
    assert post.results[0].hypothesis.class_id == "post"
    assert 1 in np.frombuffer(masks[-1].data, "<u2")
    assert set() < {each.id for each in trunks[-1].detections} <= {each.id for each in others}

    assert work(frame(np.zeros_like(shot.view.image), shot.stamp, frame_id=OPTICAL)) == (1, 0)
    assert robot.diagnostics()["positions"] == "depth"


def test_masks_flow_while_diagnostics_name_what_positions_lack(robot):
    robot.start(remap={**OWN_TF, "image": "eye/image_raw", "depth": "eye/depth"})
    camera, mask, trunks = robot.camera("eye/image_raw"), *map(robot.output, ("mask", "trunks"))
    shot = shot_at(0)

    def lacking(expected):
        """Returns the status, and the trunks, once just this is missing."""

        def reported():
            assert any(exchange(camera, shot.image, mask, trunks)[0].data)
            status = robot.diagnostics()
            return status["missing"].replace(robot.namespace, "") == expected and status

        return until(reported), trunks[-1].detections

    status, found = lacking("CameraInfo on /eye/camera_info; depth on /eye/depth")
    assert (status["level"], status["positions"], found) == (b"\x01", "unknown", [])
    robot.camera("eye/camera_info", CameraInfo).publish(shot.info)
    assert not lacking("TF from optical to odom; depth on /eye/depth")[1]

    robot.camera("tf_static", TFMessage, LATCHED_QOS).publish(shot.mount)
    robot.camera("tf", TFMessage).publish(shot.odometry)
    status, found = lacking("depth on /eye/depth")
    assert status["positions"] == "ground plane"
    assert min(shot.error(position(each.results[0].pose.pose)) for each in found) < 0.08

    robot.camera("eye/depth").publish(shot.depth)
    status, _ = lacking("")
    assert (status["level"], status["positions"]) == (b"\x00", "depth")


def test_the_target_is_followed_in_space_while_depth_and_tf_come_late(robot):
    robot.start(remap=OWN_TF, segment="on_demand", max_wait=1.0)
    camera, depth, tf = robot.camera(), robot.camera("depth"), robot.camera("tf", TFMessage)
    select = robot.camera("trunk_segmenter/select", PointStamped)
    outputs = list(
        map(robot.output, ("detections", "target", "trunks", "markers", "target/points"))
    )
    detections, target, trunks, markers, points = outputs
    first = shot_at(0)
    robot.camera("tf_static", TFMessage, LATCHED_QOS).publish(first.mount)
    robot.camera("camera_info", CameraInfo).publish(first.info)
    tf.publish(first.odometry)
    depth.publish(first.depth)
    time.sleep(0.3)
    boxes = exchange(camera, first.image, detections, trunks)[0].detections
    assert len({each.id for each in boxes}) == len(boxes)
    chosen = max(boxes, key=lambda each: each.bbox.center.position.x * (each.bbox.size_y > 80))
    selection = PointStamped(header=first.header)
    selection.point.x, selection.point.y = (
        chosen.bbox.center.position.x,
        chosen.bbox.center.position.y,
    )
    select.publish(selection)
    time.sleep(0.3)

    for shot in map(shot_at, np.arange(1, 9) * 0.05):
        assert [each.id for each in exchange(camera, shot.image, target).detections] == [chosen.id]
        tf.publish(shot.odometry)  # only after the mask has come
        depth.publish(shot.depth)
        until(lambda shot=shot: all(stamp_of(each[-1]) == shot.stamp for each in (trunks, points)))

    assert trunks[-1].header.frame_id == points[-1].header.frame_id == "odom"
    (trunk,) = (each for each in trunks[-1].detections if each.id == chosen.id)
    base = position(trunk.results[0].pose.pose)
    tube = min(shot.view.tubes, key=lambda each: np.linalg.norm(each.axis[0] - base))
    assert np.linalg.norm(tube.axis[0] - base) < 0.06
    assert trunk.bbox.size.x == pytest.approx(tube.diameter, rel=0.25)
    bark = np.frombuffer(points[-1].data, "<f4").reshape(points[-1].width, 3)
    assert len(bark) > 300
    assert np.linalg.norm(bark[:, None] - tube.axis, axis=2).min(1).max() < 0.12
    until(lambda: stamp_of(markers[-1].markers[0]) == shot.stamp)
    shown = {(each.ns, each.id): each for each in markers[-1].markers}
    assert shown["ids", int(chosen.id)].text == chosen.id
    assert len(shown["centre_line", 0].points) > 5

    shot = shot_at(0.45)
    tf.publish(shot.odometry)
    depth.publish(shot.depth)
    blank = frame(np.zeros_like(shot.view.image), shot.stamp, frame_id=OPTICAL)
    assert exchange(camera, blank, points).width == 0


def test_the_example_client_selects_a_trunk_of_a_played_bag_and_reads_it(robot, row_bag):
    robot.start(remap={"image": "/image", "depth": "/depth"})  # with the calibration beside them
    namespace = ["--ros-args", "-r", f"__ns:={robot.namespace}"]
    play = [sys.executable, "-m", "vine_seg_ros.cli", "play", row_bag, "--loop", "--speed", "0.3"]
    with subprocess.Popen(play) as player:
        try:
            printed = subprocess.check_output(
                [sys.executable, EXAMPLE, *namespace], text=True, timeout=90
            )
        finally:
            player.terminate()
    base = np.array(printed.partition("(")[2].partition(")")[0].split(","), float)
    truth = np.loadtxt(row_bag / "truth.csv", delimiter=",", skiprows=1)[:, 1:4]
    assert np.linalg.norm(truth - base, axis=1).min() < 0.1
