import struct
import subprocess
import sys

import cv2
import numpy as np
import pytest
from rclpy.qos import DurabilityPolicy, QoSProfile
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, Image
from support.command import vine_seg
from support.robot import PLAYER, until
from tf2_msgs.msg import TFMessage

from vine_seg_ros.core.images import write_image
from vine_seg_ros.messages.reading import COMPRESSED, depth_of, image_of, stamp_of
from vine_seg_ros.recordings.bags.writer import BAG_MESSAGES, write_bag
from vine_seg_ros.recordings.inputs import open_recording
from vine_seg_ros.recordings.recording import frames_of


def test_a_bag_plays_on_image_and_on_its_own_topics(robot, row_bag):
    topics = {
        "/image": Image,
        "/depth": Image,
        "/camera/aligned_depth_to_color/image_raw": Image,
        "/camera/color/image_raw": Image,
        "/camera/color/camera_info": CameraInfo,
        "/tf": TFMessage,
        "/clock": Clock,
    }
    heard = {topic: robot.listen(topic, kind, matched=False) for topic, kind in topics.items()}
    mounts = robot.listen(
        "/tf_static",
        TFMessage,
        False,
        QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL),
    )
    vine_seg("play", row_bag, "--clock")
    until(lambda: all(len(each) >= 8 for each in heard.values()))
    for message, stored in zip(heard["/image"], frames_of(open_recording(row_bag)), strict=True):
        assert stamp_of(message) == stored.stamp_ns
        assert (image_of(message) == stored.image).all()
    assert heard["/depth"] == heard["/camera/aligned_depth_to_color/image_raw"]
    assert heard["/clock"][-1].clock == heard["/image"][-1].header.stamp
    assert mounts[0].transforms[0].child_frame_id == heard["/image"][0].header.frame_id


@pytest.mark.parametrize("name", ["123", "row: 'é', #1"])
def test_a_folder_plays_whatever_its_name(robot, view, tmp_path, name):
    for index in range(3):
        write_image(tmp_path / name / f"{index}.png", view.image[: 100 + index])
    images = robot.listen("/image", Image, matched=False)
    vine_seg("play", name, "--speed", 10, cwd=tmp_path)
    until(lambda: len(images) == 3)
    assert [each.height for each in images] == [100, 101, 102]


def test_a_compressed_ros1_bag_plays_as_raw_images(robot, data):
    images = robot.listen("/image", Image, matched=False)
    path = data / "ros1_bag" / "aruco_marker.bag"
    vine_seg("play", path)
    assert (image_of(until(lambda: images)[0]) == next(frames_of(open_recording(path))).image).all()


def bag_with_depths(path, view, *topics):
    """One frame, with 2 m everywhere as `compressedDepth` of 32FC1 on each of the topics."""
    header, make = BAG_MESSAGES.header(10**9, "optical"), BAG_MESSAGES
    png = cv2.imencode(".png", np.full(view.image.shape[:2], 50, np.uint16))[1]
    packed = np.frombuffer(struct.pack("<iff", 0, 100, 0) + png.tobytes(), np.uint8)
    depth = make.class_of(COMPRESSED)(header=header, format="32FC1; compressedDepth", data=packed)
    with write_bag(path) as write:
        for topic in topics:
            write(topic, 10**9, depth)
        write("/eye/image_raw", 10**9, make.image(header, view.image, "bgr8"))
    return path


def test_compressed_depth_plays_raw_on_depth(robot, view, tmp_path):
    depths = robot.listen("depth", Image, matched=False)
    robot.listen("image", Image, matched=False)
    bag = bag_with_depths(tmp_path / "bag", view, "/eye/depth/compressedDepth")
    robot.start(PLAYER, input=bag, loop=True)
    assert (depth_of(until(lambda: depths)[0]) == 2).all()


def test_of_several_depth_topics_none_is_guessed(robot, view, tmp_path):
    bag = bag_with_depths(tmp_path / "bag", view, "/a/compressedDepth", "/b/compressedDepth")
    assert robot.start(PLAYER, input=bag, wait=0.0).process.wait(30) == 0
    assert "depth:= one of /a/compressedDepth, /b/compressedDepth" in robot.log


def test_playing_nothing_is_an_error(tmp_path):
    assert "holds no images" in vine_seg("play", tmp_path, fails=True)


def test_the_demo_saves_a_video_and_prints_its_figures(row_bag, tmp_path):
    command = [sys.executable, "-m", "vine_seg_ros.nodes.demo", row_bag, tmp_path / "demo.mp4"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True)
    assert "of 8 frames came back" in done.stdout
    assert "exist: /image" not in done.stderr
    assert "latency from camera to mask" in done.stdout
    assert cv2.VideoCapture(str(tmp_path / "demo.mp4")).read()[1].shape == (240, 320, 3)
