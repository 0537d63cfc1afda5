"""Both nodes for half an hour, through everything that goes wrong on a robot."""

import array
import shutil
import time
from collections import Counter
from itertools import count

import cv2
import numpy as np
import psutil
from geometry_msgs.msg import Point, PointStamped
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import CameraInfo, Image
from std_srvs.srv import Trigger
from support.robot import SECOND, Robot, frame
from tf2_msgs.msg import TFMessage

from benchmarks.measures import OUT, print_table
from vine_seg_ros.geometry.poses import pose_at
from vine_seg_ros.messages.results import TOPICS
from vine_seg_ros.nodes.common.ros import LATCHED_QOS, MESSAGES, class_of
from vine_seg_ros.simulation.drive import drive, mount_of
from vine_seg_ros.simulation.viewpoints import robot_camera
from vine_seg_ros.simulation.vineyard import Vineyard

MINUTES, WARM_UP = 30, 5
RATE, FRAMES, STEP = 5, 20, 0.1  # hertz; in a stretch between disturbances; metres a frame
SHAPES = ((480, 640), (720, 1280), (240, 320))
MODES = ("all", "nearest", "on_demand", "none")
GIGABYTES = 0.1


class Rig:
    """A camera with depth and odometry, which plays one stretch of row over and over."""

    def __init__(self, robot):
        self.robot, self.stamp, self.travelled = robot, 1000 * SECOND, 0.0
        self.counts, self._rng = Counter(), np.random.default_rng(0)
        frames = drive(Vineyard(1), robot_camera(SHAPES[0], 0), STEP, noisy=True)
        self._frames = [next(frames) for _ in range(FRAMES)]
        make = robot.node.create_publisher
        self._image, self._depth = make(Image, "image", 5), make(Image, "depth", 5)
        self._info, self._tf = make(CameraInfo, "camera_info", 5), make(TFMessage, "/tf", 50)
        self.select = make(PointStamped, "trunk_segmenter/select", 1)
        mount = MESSAGES.transform(
            MESSAGES.header(0, "base_link"), "camera", mount_of(robot_camera(SHAPES[0], 0))
        )
        make(TFMessage, "/tf_static", LATCHED_QOS).publish(mount)
        for topic, kind in TOPICS.items():
            robot.node.create_subscription(
                class_of(kind),
                f"trunk_segmenter/{topic}",
                lambda _, t=topic: self.counts.update([t]),
                2,
                raw=True,
            )

    def restart_camera(self, reliable):
        self.robot.node.destroy_publisher(self._image)
        qos = 5 if reliable else qos_profile_sensor_data
        self._image = self.robot.node.create_publisher(Image, "image", qos)

    def play(self, shape, with_depth):
        """Publish the stretch, with three spoiled frames. Returns how many masks came back."""
        before, tint = self.counts["mask"], self._rng.uniform(0.6, 1.2)
        for index, rendered in enumerate(self._frames):
            self.stamp, self.travelled = self.stamp + SECOND // RATE, self.travelled + STEP
            pixels = cv2.convertScaleAbs(
                cv2.resize(rendered.rendering.image, shape[::-1]), alpha=tint
            )
            image = frame(
                np.roll(pixels, self._rng.integers(shape[0]) * (index == 5), 0), self.stamp
            )
            if index == 7:
                image.encoding = "nonsense"
            elif index == 13:
                image.data = array.array("B", bytes(100))
            pose = pose_at(np.array([self.travelled, 0, 0]))
            self._tf.publish(
                MESSAGES.transform(MESSAGES.header(self.stamp, "odom"), "base_link", pose)
            )
            self._info.publish(MESSAGES.camera_info(image.header, robot_camera(shape, 0).model))
            if with_depth:
                depth = cv2.resize(rendered.depth_mm, shape[::-1], interpolation=cv2.INTER_NEAREST)
                self._depth.publish(MESSAGES.image(image.header, depth, "16UC1"))
            self._image.publish(image)
            self.counts["sent"] += 1
            time.sleep(1 / RATE)
        return self.counts["mask"] - before


def _disturb(rig, number):
    """One of eight kinds of disturbance, in turn."""
    robot, turn, kind = rig.robot, *divmod(number, 8)
    if kind == 0:
        rig.restart_camera(reliable=turn % 4 != 3)
    elif kind == 1:
        assert robot.set(segment=MODES[turn % 4], confidence=0.3 + turn % 3 / 10).successful
        assert not robot.set(overlap=7.0).successful
    elif kind == 2:
        steps = ("DEACTIVATE", "CLEANUP", "CONFIGURE", "ACTIVATE")
        for name in steps if turn % 2 else steps[::3]:
            transition = Transition(id=getattr(Transition, f"TRANSITION_{name}"))
            assert robot.call("change_state", ChangeState, transition=transition).success
    elif kind == 3:
        rig.stamp += (-60 if turn % 2 else 3600) * SECOND
    elif kind == 4:
        assert robot.set(runtime=("onnxruntime", "auto")[turn % 2]).successful
    elif kind == 5:
        rig.select.publish(PointStamped(point=Point(x=float(turn * 37 % 320), y=150.0)))
    elif kind == 6:
        for service in ("log_frame", "next"):
            robot.call(service, Trigger, "labeller")
    elif turn % 4 < 2:
        robot.call(("label", "cancel")[turn % 4], Trigger, "labeller")


def soak():
    """Memory is the median over the five minutes after warm-up, and over the last five."""
    shutil.rmtree(project := OUT / "soak", ignore_errors=True)
    with Robot() as robot, Robot() as other:
        other.namespace = robot.namespace
        robot.start()
        other.start(
            ["-m", "vine_seg_ros.nodes.labeller"],
            project=project,
            log_period=1.0,
            max_gigabytes=GIGABYTES,
        )
        nodes = [psutil.Process(each.process.pid) for each in (robot, other)]
        rig, started, samples, silent = Rig(robot), time.monotonic(), [], 0
        for number in count():
            if (minutes := (time.monotonic() - started) / 60) > MINUTES:
                break
            _disturb(rig, number)
            silent += not rig.play(SHAPES[number % 3], with_depth=number % 5 > 0)
            assert (robot.process.poll(), other.process.poll()) == (None, None)
            samples.append([minutes, *(each.memory_info().rss / 1e6 for each in nodes)])
            print(*(f"{each:.1f}" for each in samples[-1]), flush=True)
    samples = np.array(samples)
    early, late = (
        np.median(
            samples[(samples[:, 0] > start) & (samples[:, 0] < start + 5), 1:], axis=0
        ).tolist()
        for start in (WARM_UP, MINUTES - 5)
    )
    logged = sum(each.stat().st_size for each in project.glob("frames/*/*")) / 1e9
    print_table(
        f"{number} disturbances, after {silent} of which no mask came; {dict(rig.counts)}; "
        f"{logged:.3f} GB logged of at most {GIGABYTES}.",
        ["node", "MB after warm-up", "MB at the end", "change"],
        [
            [name, a, b, f"{b / a - 1:+.1%}"]
            for name, a, b in zip(("trunk_segmenter", "labeller"), early, late, strict=True)
        ],
    )
