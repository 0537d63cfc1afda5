"""One parent includes every launch file, segment.launch.py twice, as a robot's would."""

import json
import os
import tempfile
import time
import unittest
from pathlib import Path

import psutil
import pytest

launch_testing = pytest.importorskip("launch_testing")

from ament_index_python import get_package_share_directory
from launch.actions import DeclareLaunchArgument, GroupAction, IncludeLaunchDescription, LogInfo
from launch.substitutions import LaunchConfiguration
from launch_testing.actions import ReadyToTest
from launch_testing.asserts import assertExitCodes
from rcl_interfaces.srv import GetParameters
from sensor_msgs.msg import CompressedImage, Image
from std_srvs.srv import Trigger
from support.robot import Robot, exchange, frame, until
from vision_msgs.msg import Detection2DArray

from launch import LaunchDescription
from vine_seg_ros.nodes.common.ros import MESSAGES
from vine_seg_ros.recordings.bags.render_row import render_row
from vine_seg_ros.simulation.settings import RenderSettings
from vine_seg_ros.simulation.workload import workload

IN_THE_FILE = {"max_detections": 1, "compressed": True, "confidence": 0.2, "runtime": "onnxruntime"}
PROFILE = "FASTRTPS_DEFAULT_PROFILES_FILE"
DRIVER = f"""
from launch import LaunchDescription
from launch.actions import ExecuteProcess

def generate_launch_description():
    return LaunchDescription([ExecuteProcess(cmd=["printenv", "{PROFILE}"], name="driver")])
"""


def include(name, **arguments):
    path = Path(get_package_share_directory("vine_seg_ros"), "launch", f"{name}.launch.py")
    return IncludeLaunchDescription(str(path), launch_arguments=arguments.items())


def install_stand_ins(prefix):
    """For the camera driver and RViz, which need hardware and a screen."""
    files = {
        "share/ament_index/resource_index/packages/realsense2_camera": "",
        "share/ament_index/resource_index/packages/rviz2": "",
        "share/realsense2_camera/launch/rs_launch.py": DRIVER,
        "lib/rviz2/rviz2": '#!/bin/sh\ntest -f "$2" && echo "rviz2 $*"',
    }
    for name, text in files.items():
        (prefix / name).parent.mkdir(parents=True, exist_ok=True)
        (prefix / name).write_text(text)
        (prefix / name).chmod(0o755)
    os.environ["AMENT_PREFIX_PATH"] = f"{prefix}:{os.environ['AMENT_PREFIX_PATH']}"


@pytest.mark.launch_test
def generate_test_description():
    scratch = tempfile.TemporaryDirectory()
    bag, parameters = Path(scratch.name, "row"), Path(scratch.name, "parameters.yaml")
    render_row(bag, RenderSettings(seed=1, frames=5, width=320, height=240))
    parameters.write_text(json.dumps({"/**": {"ros__parameters": IN_THE_FILE}}))
    install_stand_ins(Path(scratch.name))
    live = include("label", namespace="live", project=f"{scratch.name}/a", image="/left_camera")
    recorded = include(
        "label", namespace="bag", project=f"{scratch.name}/b", bag=str(bag), count="2", rviz="true"
    )
    rig = include(
        "segment",
        namespace="rig",
        params_file=str(parameters),
        compressed="false",
        confidence="0",
        classes="[trunk]",
        cameras="front,back",
        rviz="true",
        **{"front/image": "/a/rgb", "back/image": "/b/rgb", "back/depth": "/b/depth"},
    )
    os.environ.pop(PROFILE, None)
    actions = [
        GroupAction([live]),
        GroupAction([recorded]),
        GroupAction([include("realsense", namespace="realsense", rviz="true")]),
        include("replay", namespace="replay", bag=str(bag), loop="true"),
        GroupAction([rig]),
        include("segment", namespace="left", image="/left_camera"),
        include("segment", namespace="right", image="/right_camera", params_file=str(parameters)),
        DeclareLaunchArgument("rviz", default_value="the parent's default"),
        LogInfo(msg=LaunchConfiguration("rviz")),
        ReadyToTest(),
    ]
    return LaunchDescription(actions), {"scratch": scratch}


class TestRunning(unittest.TestCase):
    def test_each_include_has_its_own_camera_and_parameters(self):
        image, _ = workload((480, 640), 1)
        with Robot() as robot:
            left, right = (
                robot.listen(f"/{side}/trunk_segmenter/detections", Detection2DArray)
                for side in ("left", "right")
            )
            assert len(exchange(robot.camera("/left_camera"), frame(image, 1), left).detections) > 1
            jpeg = MESSAGES.jpeg(MESSAGES.header(2, "right"), image)
            assert (
                len(
                    exchange(
                        robot.camera("/right_camera/compressed", CompressedImage), jpeg, right
                    ).detections
                )
                == 1
            )
            assert (len(left), len(right)) == (1, 1)

    def test_arguments_override_the_file_and_those_left_out_do_not(self):
        names = ["confidence", "runtime", "classes", "cameras"]
        with Robot() as robot:
            rig, right = (
                robot.call("get_parameters", GetParameters, f"/{each}/trunk_segmenter", names=names)
                for each in ("rig", "right")
            )
        assert [each.values[0].double_value for each in (rig, right)] == [0.0, 0.2]
        assert [each.values[1].string_value for each in (rig, right)] == ["onnxruntime"] * 2
        assert [each.string_array_value for each in rig.values[2:]] == [
            ["trunk"],
            ["front", "back"],
        ]

    def test_each_of_several_cameras_has_its_own_topics(self, proc_output):
        proc_output.assertWaitFor("overlay:=trunk_segmenter/front/overlay", stream="stdout")
        with Robot() as robot:
            for name, topic in (("front", "/a/rgb"), ("back", "/b/rgb")):
                masks = robot.listen(f"/rig/trunk_segmenter/{name}/mask", Image)
                exchange(robot.camera(topic), frame(workload((480, 640), 1)[0], 1), masks)
            assert robot.node.count_subscribers("/b/depth") == 1

    def test_the_driver_and_our_nodes_get_the_profile_and_the_parent_does_not(self, proc_output):
        proc_output.assertWaitFor("fastdds_large_images.xml", process="driver", stream="stdout")
        ours = [each for each in psutil.Process().children() if "--ros-args" in each.cmdline()]
        assert len(ours) == 8
        assert all(each.environ()[PROFILE].endswith("large_images.xml") for each in ours)
        assert PROFILE not in os.environ

    def test_a_replayed_bag_gives_masks_with_its_stamps_and_positions_by_its_depth(self):
        with Robot() as robot:
            masks = robot.listen("/replay/trunk_segmenter/mask", Image)
            until(lambda: len(masks) > 5)  # more than once round
            assert all(mask.header.stamp.sec == 1_700_000_000 < time.time() for mask in masks)
            assert any(masks[-1].data)
            robot.namespace = "/replay"
            until(lambda: robot.diagnostics()["positions"] == "depth")

    def test_the_realsense_example_hears_the_drivers_topic_and_opens_rviz(self, proc_output):
        proc_output.assertWaitFor("trunks.rviz --ros-args -r __ns:=/realsense", stream="stdout")
        with Robot() as robot:
            masks = robot.listen("/realsense/trunk_segmenter/mask", Image)
            camera = robot.camera("/camera/camera/color/image_raw")
            assert any(exchange(camera, frame(workload((480, 640), 1)[0], 1), masks).data)

    def test_the_labellers_have_their_own_camera_and_recording(self, proc_output):
        proc_output.assertWaitFor("labeller.rviz --ros-args -r __ns:=/bag", stream="stdout")
        with Robot() as robot:
            camera = robot.camera("/left_camera")
            until(lambda: camera.get_subscription_count() == 2)
            camera.publish(frame(workload((480, 640), 1)[0], 5))
            until(lambda: robot.call("log_frame", Trigger, "/live/labeller").success)
            assert not robot.call("log_frame", Trigger, "/bag/labeller").success
            values = robot.call(
                "get_parameters", GetParameters, "/bag/labeller", names=["count"]
            ).values
            assert values[0].integer_value == 2

    def test_our_defaults_stay_out_of_the_parent(self, launch_service):
        assert launch_service.context.launch_configurations["rviz"] == "the parent's default"


@launch_testing.post_shutdown_test()
class TestEnded(unittest.TestCase):
    def test_every_process_ends_cleanly(self, proc_info, scratch):
        scratch.cleanup()
        assert len(proc_info.process_names()) == 12
        assertExitCodes(proc_info)
