import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import Point, PointStamped
from sensor_msgs.msg import Image
from std_srvs.srv import Trigger
from support.robot import SECOND, Robot, frame, until

from vine_seg_ros.datasets import rle
from vine_seg_ros.datasets.prompts import click_point
from vine_seg_ros.geometry.patches import holds
from vine_seg_ros.labelling import operations
from vine_seg_ros.messages.reading import stamp_of
from vine_seg_ros.nodes.common.ros import LATCHED_QOS, MESSAGES


class Labeller:
    def __init__(self, robot, project, **parameters):
        self.robot = robot.start(
            ["-m", "vine_seg_ros.nodes.labeller"], project=project.folder, **parameters
        )
        self._statuses = robot.listen("labeller/status", DiagnosticStatus, qos=LATCHED_QOS)
        self.previews, self.masks = (
            robot.listen(f"labeller/{each}", Image) for each in ("preview", "mask")
        )
        self._publishers = {}

    @property
    def status(self):
        return {each.key: each.value for each in until(lambda: self._statuses)[-1].values}

    def call(self, service):
        return self.robot.call(service, Trigger, "labeller")

    def point(self, action, x, y, stamp_ns=0, frame_id=""):
        if action not in self._publishers:
            self._publishers[action] = self.robot.camera(f"labeller/{action}", PointStamped)
        header = MESSAGES.header(stamp_ns, frame_id)
        self._publishers[action].publish(
            PointStamped(header=header, point=Point(x=float(x), y=float(y)))
        )

    def answered(self, *click):
        seen = len(self.masks)
        self.point(*click)
        mask = until(lambda: self.masks[seen:], 120)[0]
        return np.frombuffer(mask.data, "<u2").reshape(mask.height, mask.width)

    def finish(self, job):
        until(lambda: self.status["job"] == job and self.status["state"] != "running", 240)
        return self.status

    @property
    def has_torch(self):
        node = psutil.Process(self.robot.process.pid)
        return [
            "libtorch" in Path(f"/proc/{each.pid}/maps").read_text()
            for each in (node, *node.children())
        ]


def test_a_replayed_bag_is_logged_clicked_and_labelled(robot, project, row_bag, sam, pipeline):
    node = Labeller(robot, project, idle_seconds=5)
    play = [
        sys.executable,
        "-m",
        "vine_seg_ros.nodes.player",
        "--ros-args",
        "-p",
        f"input:={row_bag}",
    ]
    play += ["-p", "loop:=true", "-p", "speed:=0.3", "-r", f"__ns:={robot.namespace}"]
    with subprocess.Popen(play) as player:
        try:
            until(lambda: node.call("log_frame").success and project.counts()["waiting"] >= 3, 60)
        finally:
            player.terminate()
    assert not any(node.has_torch)

    first = project.entry(1)
    found = pipeline(first.image())
    trunk = max(map(found.mask, range(len(found))), key=np.sum)
    x, y = click_point(trunk).astype(int)
    mask = node.answered("click", x, y, first.stamp_ns, first.frame_id)
    assert (trunk & (mask == mask[y, x])).sum() / (trunk | (mask == mask[y, x])).sum() > 0.4
    assert until(lambda: stamp_of(node.previews[-1]) == first.stamp_ns)
    assert node.previews[-1].encoding == "rgb8"
    assert node.answered("trim", x, y + 12)[y + 12, x] == 0
    assert node.answered("grow", x, y + 12)[y + 12, x] > 0

    started = node.call("label")
    assert started.success
    busy = node.call("label")
    assert (busy.success, started.message in busy.message) == (False, True)
    status = node.finish(started.message)
    assert (status["state"], status["error"], status["done"]) == ("done", "", status["total"])
    for entry in project.entries():
        objects = project.read(entry.id)[1].kept
        assert entry.state == "proposed"
        assert sum(rle.area(each.mask) for each in objects) > 200
    assert node.call("accept").success
    entry, labels = project.read(1)
    assert entry.state == "reviewed"
    assert any(
        each.clicks == 3 and holds(operations.patch_of(each), (x, y + 12)) for each in labels.kept
    )
    assert node.call("next").message in {each.name for each in project.entries("proposed")}
    x, y = click_point(
        np.frombuffer(
            until(lambda: stamp_of(node.masks[-1]) != first.stamp_ns and node.masks[-1]).data, "<u2"
        ).reshape(240, 320)
        == 1
    )
    assert node.answered("reject", x, y)[int(y), int(x)] == 0

    until(lambda: node.status["model_loaded"] == "False")
    assert not any(node.has_torch)


def test_a_job_on_a_recording_resumes_after_a_kill_and_can_be_cancelled(project, row_bag, sam):
    with Robot() as robot:
        node = Labeller(robot, project, recording=row_bag, count=0)
        job = node.call("label").message
        assert node.call("cancel").message == job
        assert node.finish(job)["state"] == "cancelled"
        assert not node.call("cancel").success
        node.call("label")
        until(lambda: project.counts()["proposed"], 120)
        workers = psutil.Process(robot.process.pid).children()
        robot.process.kill()
        until(lambda: not any(each.is_running() and each.status() != "zombie" for each in workers))
    assert project.counts()["waiting"] > 0
    with Robot() as robot:
        node = Labeller(robot, project, recording=row_bag, count=0)
        assert node.finish(until(lambda: node.status["job"]))["state"] == "done"
    assert [(each.state, each.revision) for each in project.entries()] == [("proposed", 1)] * 8


def test_a_parked_robot_logs_one_frame_and_logging_stops_at_its_size(robot, project, view):
    node = Labeller(robot, project, log_period=0.01, max_gigabytes=0.0008)
    camera, rng = robot.camera(), np.random.default_rng(0)
    parked = [np.clip(view.image + rng.normal(0, 3, view.image.shape), 0, 255) for _ in range(5)]
    moved = [np.roll(parked[0], shift, 1) for shift in (100, 200)]
    for number, image in enumerate([*parked, *moved], 1):
        camera.publish(frame(image.astype(np.uint8), number * SECOND))
        time.sleep(0.2)
    until(lambda: "max_gigabytes" in node.status["error"])
    assert [each.stamp_ns // SECOND for each in project.entries()] == [1, 6]


def test_bad_requests_get_their_reason_and_the_node_lives_on(robot, project, view, tmp_path):
    node = Labeller(robot, project, weights=tmp_path / "absent")
    assert "No images on" in node.call("log_frame").message
    assert "no frame" in node.call("accept").message
    robot.camera().publish(frame(view.image, 7 * SECOND))
    until(lambda: node.call("log_frame").success)
    assert "logged already" in node.call("log_frame").message
    assert "not labelled yet" in node.call("accept").message
    assert "no reviewed frame" in node.call("teach").message
    refused = node.call("label")
    assert not refused.success
    assert "fetch-weights" in refused.message or "is missing" in refused.message
    for click, reason in (
        (("click", 640, 0), "outside"),
        (("click", 1, 1, 8 * SECOND), "no frames with the stamp"),
        (("click", float("nan"), 1), "outside"),
        (("reject", 1, 1), "no object"),
        (("click", 5, 5), refused.message),
    ):
        node.point(*click)
        until(lambda reason=reason: reason in node.status["error"])
    assert [each.prompt for each in project.read(1)[1].objects] == [((5.5, 5.5, 1),)]  # not lost
    assert node.call("next").success
