"""Parameters and the lifecycle."""

import re
import shutil
from collections import Counter
from pathlib import Path

import pytest
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState, GetState
from support.robot import exchange, frame, until

from vine_seg_ros.perception.runtimes.model_folder import shipped_model

ROOT = Path(__file__).parents[3]


def change(robot, name):
    number = getattr(Transition, f"TRANSITION_{name.upper()}")
    return robot.call("change_state", ChangeState, transition=Transition(id=number)).success


def test_parameters_change_while_it_runs_and_bad_ones_are_refused(robot, view, tmp_path):
    robot.start(
        [
            "-m",
            "vine_seg_ros.nodes.trunk_segmenter",
            "--ros-args",
            "--params-file",
            str(ROOT / "config" / "trunk_segmenter.yaml"),
            "--",
        ]
    )
    detections, camera = robot.output("detections"), robot.camera()

    def classes():
        found = exchange(camera, frame(view.image, len(detections)), detections).detections
        return [each.results[0].hypothesis.class_id for each in found]

    before = classes()
    for name, value, reason in (
        ("confidence", 1.5, "from -1 to 1"),
        ("segment", "most", "all, nearest"),
        ("threads", "two", "type int"),
        ("cameras", ["left"], "read-only"),
        ("classes", ["pergola"], "no class"),
        ("model", str(tmp_path), "no manifest.json"),
    ):
        answer = robot.set(**{name: value})
        assert not answer.successful
        assert reason in answer.reason
    assert classes() == before

    model = shutil.copytree(shipped_model(), tmp_path / "model")
    manifest = model / "manifest.json"
    manifest.write_text(manifest.read_text().replace('"trunk"', '"vine"'))
    assert robot.set(model=str(model), max_detections=2).successful
    until(lambda: classes() == ["vine", "vine"])
    assert robot.set(confidence=1).successful
    assert classes() == []


def test_the_old_model_runs_through_a_long_load_that_then_fails(fake_gpu, robot, view):
    fake_gpu.set(FAKE_TRT_SECONDS="2", FAKE_TRT_FAULT="always")
    robot.start(runtime="onnxruntime")
    masks, camera = robot.output("mask"), robot.camera()
    assert robot.set(runtime="tensorrt").successful
    exchange(camera, frame(view.image, 1), masks)
    assert "old model goes on" not in robot.log
    until(lambda: "old model goes on" in robot.log)
    assert robot.get("runtime").string_value == "onnxruntime"
    exchange(camera, frame(view.image, 2), masks)


@pytest.mark.parametrize(
    ("parameters", "reason"),
    [
        ({"model": "/nowhere"}, "no manifest.json"),
        ({"overlap": 7}, "overlap must be"),
        ({"cameras": ["a b"]}, "cameras must be"),
    ],
)
def test_a_bad_start_ends_with_its_reason(robot, parameters, reason):
    assert robot.start(**parameters).process.wait(60) == 1
    assert reason in robot.log


def test_a_lifecycle_manager_can_drive_it(robot, view):
    robot.start(autostart=False)
    assert robot.call("get_state", GetState).current_state.label == "unconfigured"
    assert not change(robot, "activate")
    for _ in range(2):
        assert change(robot, "configure")
        masks = robot.output("mask")
        assert change(robot, "activate")
        camera = robot.camera()
        exchange(camera, frame(view.image, 1), masks)
        assert change(robot, "deactivate")
        until(lambda camera=camera: not camera.get_subscription_count())
        assert change(robot, "cleanup")
        until(lambda: not robot.node.count_publishers(f"{robot.namespace}/trunk_segmenter/mask"))


def test_replaced_models_and_ended_streams_are_freed_without_the_cycle_collector(robot, view):
    def alive():
        log = robot.log
        return Counter(re.findall(r"made (\w+)", log)) - Counter(re.findall(r"freed (\w+)", log))

    robot.start([str(ROOT / "test" / "support" / "uncollected_node.py")], runtime="onnxruntime")
    trunks, camera = robot.output("trunks"), robot.camera()
    exchange(camera, frame(view.image, 1), trunks)
    running = alive()
    assert (running["Pipeline"], running["network"], running["CameraStream"]) == (1, 2, 1)

    robot.set(model="/nowhere")
    assert robot.set(threads=1).successful
    until(lambda: robot.log.count("runs on") == 2 and alive() == running)
    exchange(camera, frame(view.image, 2), trunks)
    assert change(robot, "deactivate")
    until(lambda: alive() == {"Pipeline": 1, "network": 2})
    assert change(robot, "cleanup")
    until(lambda: not alive())
