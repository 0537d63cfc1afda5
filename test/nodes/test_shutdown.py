"""SIGINT and SIGTERM end every node within 3 seconds, with status 0 and no traceback."""

import signal
import time
from pathlib import Path

import psutil
import pytest
from sensor_msgs.msg import Image
from support.robot import PLAYER, frame, until

from vine_seg_ros.core.images import write_image

SUPPORT = Path(__file__).parents[1] / "support"


def stop(robot, number=signal.SIGINT):
    """Signal it over and over: under `ros2 launch`, even one Ctrl-C arrives twice."""
    deadline = time.monotonic() + 3
    while robot.process.poll() is None and time.monotonic() < deadline:
        robot.process.send_signal(number)
        time.sleep(0.02)
    assert robot.process.poll() == 0


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("doing", ["idle", "inferring", "building", "building the next model"])
def test_a_signal_ends_it_at_once_and_leaves_nothing(request, robot, view, number, doing):
    if doing.startswith("building"):
        gpu = request.getfixturevalue("fake_gpu")
        gpu.set(FAKE_TRT_SECONDS="60")
        robot.start(
            runtime="tensorrt" if doing == "building" else "onnxruntime", engine_cache=gpu.cache
        )
        if doing != "building":
            robot.set(runtime="tensorrt")
        builder = psutil.Process(until(lambda: gpu.builds)[0]["pid"])
    else:
        camera = robot.start([str(SUPPORT / "hampered_node.py"), "0.5"]).camera()
        if doing == "inferring":
            camera.publish(frame(view.image, 1))
            time.sleep(0.2)
    # Fast DDS removes a process's shared memory only if its node is destroyed in good order.
    segments = robot.shared_memory()
    stop(robot, number)
    assert segments
    assert not any(each.exists() for each in segments)
    if doing.startswith("building"):
        until(lambda: not builder.is_running() or builder.status() == psutil.STATUS_ZOMBIE, 3)
        assert {path.suffix for path in gpu.cache.iterdir()} == {".lock"}


@pytest.mark.parametrize("node", ["trunk_segmenter", "labeller"])
def test_a_signal_that_lands_inside_rclpy_gives_no_traceback(robot, view, tmp_path, node):
    robot.start([str(SUPPORT / "interrupted_node.py"), node], project=tmp_path)
    robot.camera().publish(frame(view.image, 1))
    assert robot.process.wait(30) == 0


def test_the_player_ends_in_the_middle_of_a_long_pause(robot, view, tmp_path):
    for name in ("a.png", "b.png"):
        write_image(tmp_path / name, view.image)
    images = robot.listen("image", Image, matched=False)
    robot.start(PLAYER, input=tmp_path, speed=0.01, wait=30.0)
    until(lambda: images)
    segments = robot.shared_memory()
    stop(robot)
    assert not any(each.exists() for each in segments)


def test_a_node_that_is_stuck_exits_all_the_same(robot):
    code = """
import time
from vine_seg_ros.nodes.common import shutdown
shutdown.SECONDS_TO_CLOSE = 0.2
shutdown.request_on_signal()
print("stuck", flush=True)
time.sleep(60)
"""
    robot.start(["-c", code])
    until(lambda: "stuck" in robot.log)
    stop(robot)
