"""Cameras and subscribers as they really behave."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.qos import ReliabilityPolicy, qos_profile_sensor_data
from sensor_msgs.msg import Image
from support.robot import PLAYER, exchange, frame, until

from vine_seg_ros.messages.reading import stamp_of
from vine_seg_ros.nodes.trunk_segmenter.health import SECONDS_OF_SILENCE

HAMPERED = str(Path(__file__).parents[2] / "support" / "hampered_node.py")


def test_cameras_of_either_reliability_start_late_and_restart(robot, view):
    robot.start()
    masks = robot.output("mask")
    # Best effort cannot promise a large image; a reliable camera must lose none.
    for qos, image in (
        (qos_profile_sensor_data, view.image[:96, :128]),
        (10, view.image),
        (qos_profile_sensor_data, view.image[:96, :128]),
    ):
        camera = robot.camera(qos=qos)
        wanted = ReliabilityPolicy.RELIABLE if qos == 10 else ReliabilityPolicy.BEST_EFFORT
        until(
            lambda camera=camera, wanted=wanted: (
                [
                    each.qos_profile.reliability
                    for each in robot.node.get_subscriptions_info_by_topic(camera.topic_name)
                ]
                == [wanted]
            )
        )
        time.sleep(0.3)
        for stamp in range(10):
            exchange(camera, frame(image, stamp), masks)
        robot.node.destroy_publisher(camera)
    assert len(masks) == 30


@pytest.mark.skipif(os.environ.get("ROS_DISTRO") == "humble", reason="it multicasts on loopback")
def test_the_large_images_profile_adds_shared_memory_and_keeps_discovery_local(
    robot, row_bag, monkeypatch
):
    profile = Path(__file__).parents[3] / "config" / "fastdds_large_images.xml"
    monkeypatch.setenv("FASTRTPS_DEFAULT_PROFILES_FILE", str(profile))
    robot.start(PLAYER, input=row_bag, wait=60.0)
    until(lambda: robot.node.count_publishers(f"{robot.namespace}/image"))
    assert max(each.stat().st_size for each in robot.shared_memory()) > 32 * 2**20
    sockets = [each for each in psutil.net_connections("udp") if each.pid == robot.process.pid]
    multicast = 7400 + 250 * int(os.environ["ROS_DOMAIN_ID"])  # by the RTPS specification
    assert sockets
    assert multicast not in [each.laddr.port for each in sockets]


def test_a_misspelt_topic_is_named_beside_those_that_exist(robot):
    robot.node.create_publisher(Image, "color/image_raw", 1)
    robot.start(remap={"image": "colour/image_raw"}, use_sim_time=True)
    until(lambda: "runs on" in robot.log)
    until(lambda: "No images" in robot.log, seconds=5)
    assert (
        f"No images on {robot.namespace}/colour/image_raw. "
        f"Image topics that exist: {robot.namespace}/color/image_raw\n" in robot.log
    )
    report = robot.diagnostics()
    assert (report["level"], report["missing"]) == (
        DiagnosticStatus.WARN,
        f"{robot.namespace}/colour/image_raw",
    )


def test_a_silent_camera_is_not_listed_as_an_alternative_to_itself(robot):
    robot.start().camera()
    until(lambda: f"on {robot.namespace}/image, although it has a publisher" in robot.log)
    assert f"exist: {robot.namespace}/image" not in robot.log


def test_slow_inference_takes_the_newest_frame_and_counts_the_rest(robot, view):
    robot.start([HAMPERED, "0.2"], segment="none")
    robot.output("detections")
    ages = []
    robot.node.create_subscription(
        Image, "trunk_segmenter/mask", lambda mask: ages.append(time.time_ns() - stamp_of(mask)), 10
    )
    camera = robot.camera()
    for _ in range(60):
        camera.publish(frame(view.image[:240, :320], time.time_ns()))
        time.sleep(1 / 30)
    time.sleep(0.6)
    assert len(ages) >= 5
    assert max(ages[:-1]) < 0.4e9  # the last frame has none to replace it
    report = robot.diagnostics()
    assert (int(report["received"]), int(report["dropped"])) == (60, 60 - len(ages))


def test_a_failed_inference_is_an_error_and_never_an_empty_result(robot, view):
    robot.start([HAMPERED, "0"])
    detections, camera = robot.output("detections"), robot.camera()
    camera.publish(frame(np.full_like(view.image, 255), 1))
    until(lambda: "fell off the bus" in robot.log)
    assert robot.diagnostics()["level"] == DiagnosticStatus.ERROR
    exchange(camera, frame(view.image, 2), detections)
    assert len(detections) == 1


def test_a_node_whose_inference_keeps_failing_exits_for_launch_to_restart_it(robot, view):
    robot.start([HAMPERED, "0"])
    camera, white = robot.camera(), frame(np.full_like(view.image, 255), 1)
    until(lambda: camera.publish(white) or time.sleep(0.05) or robot.process.poll())
    assert robot.process.returncode == 1
    assert "times in a row: the GPU fell off the bus" in robot.log


def test_cameras_share_one_model_and_a_dead_one_stalls_no_other(robot, view):
    robot.start(cameras=["left", "right"])
    left, right = (
        (robot.camera(f"{name}/image"), robot.output("mask", f"{name}/"))
        for name in ("left", "right")
    )
    assert exchange(right[0], frame(view.image[:240], 1), right[1]).height == 240
    robot.node.destroy_publisher(right[0])
    # A slow start logs the same warning before the first frame, so the log alone does not tell.
    silent = time.monotonic() + SECONDS_OF_SILENCE
    warning = f"No images on {robot.namespace}/right/image"
    while time.monotonic() < silent or warning not in robot.log:
        assert exchange(left[0], frame(view.image, time.time_ns()), left[1]).height == 480
        assert len(left[1]) < 300
        time.sleep(0.1)
    assert robot.diagnostics("right/")["level"] == DiagnosticStatus.WARN
    exchange(left[0], frame(view.image, time.time_ns()), left[1])
    assert robot.diagnostics("left/")["level"] == DiagnosticStatus.OK
    assert (len(right[1]), robot.log.count("runs on")) == (1, 1)


def test_a_fast_camera_does_not_starve_a_slow_one(robot, view):
    robot.start([HAMPERED, "0.1"], cameras=["fast", "slow"])
    fast, slow, masks = (
        robot.camera("fast/image"),
        robot.camera("slow/image"),
        robot.output("mask", "slow/"),
    )
    for stamp in range(100):
        fast.publish(frame(view.image[:96, :128], stamp))
        if stamp == 10:
            slow.publish(frame(view.image[:96, :128], stamp))
        time.sleep(0.02)
    assert len(masks) == 1


@pytest.fixture
def frozen_subscriber(robot):
    code = f"""
import rclpy, sensor_msgs.msg
rclpy.init()
node = rclpy.create_node("viewer", namespace="{robot.namespace}")
for topic in ("mask", "overlay"):
    name = "trunk_segmenter/" + topic
    node.create_subscription(sensor_msgs.msg.Image, name, lambda _: print(flush=True), 1)
rclpy.spin(node)
"""
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) as process:
        yield process
        process.kill()


def test_a_frozen_subscriber_stalls_nothing(robot, view, frozen_subscriber):
    robot.start(overlay_rate=100)
    detections, camera = robot.output("detections"), robot.camera()
    until(lambda: robot.node.count_subscribers(f"{robot.namespace}/trunk_segmenter/overlay"))
    time.sleep(0.5)
    exchange(camera, frame(view.image, 0), detections)
    frozen_subscriber.stdout.readline()
    frozen_subscriber.send_signal(signal.SIGSTOP)
    for stamp in range(1, 40):
        exchange(camera, frame(view.image, stamp), detections)
    assert robot.diagnostics()["published"] == "40"
