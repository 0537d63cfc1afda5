"""The rest of a robot, for a test: cameras, listeners and clients around a node's process."""

import itertools
import os
import re
import subprocess
import sys
import threading
import time
from pathlib import Path
from tempfile import NamedTemporaryFile

import psutil
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from rcl_interfaces.srv import GetParameters, SetParametersAtomically
from rclpy.executors import SingleThreadedExecutor
from rclpy.parameter import Parameter
from sensor_msgs.msg import Image

from vine_seg_ros.messages.reading import stamp_of
from vine_seg_ros.messages.results import TOPICS
from vine_seg_ros.nodes.common.ros import MESSAGES, class_of

NODE = ["-m", "vine_seg_ros.nodes.trunk_segmenter"]
PLAYER = ["-m", "vine_seg_ros.nodes.player"]
SECOND = 10**9
_numbers = itertools.count()


def until(condition, seconds=30):
    """The condition's first true value. The limit is generous, as it only ends a failing test."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.01)
    return value


def frame(image, stamp_ns, encoding="bgr8", frame_id="camera"):
    return MESSAGES.image(MESSAGES.header(stamp_ns, frame_id), image, encoding)


class Robot:
    """Each one has a namespace of its own."""

    def __init__(self):
        self.namespace = f"/robot_{os.getpid()}_{next(_numbers)}"
        self._context = rclpy.Context()
        rclpy.init(
            context=self._context, args=[], signal_handler_options=rclpy.SignalHandlerOptions.NO
        )
        self.node = rclpy.create_node("robot", namespace=self.namespace, context=self._context)
        self.process = None
        self._log = NamedTemporaryFile("w")  # noqa: SIM115
        self._reports = self.listen("/diagnostics", DiagnosticArray, matched=False)
        self._executor = SingleThreadedExecutor(context=self._context)
        self._executor.add_node(self.node)
        self._running = True
        self._thread = threading.Thread(target=self._spin)
        self._thread.start()

    def _spin(self):
        while self._running:
            self._executor.spin_once(0.05)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        if self.process:
            self.process.terminate()
            try:
                self.process.wait(10)
            finally:
                self.process.kill()
        self._running = False
        self._thread.join()
        self._executor.shutdown()
        self.node.destroy_node()
        self._context.shutdown()
        print(log := self.log)
        self._log.close()
        assert "Traceback" not in log

    @property
    def log(self):
        return Path(self._log.name).read_text()

    def start(self, program=NODE, remap=(), **parameters):
        arguments = ["--ros-args", "-r", f"__ns:={self.namespace}"]
        for flag, settings in (("-r", dict(remap)), ("-p", parameters)):
            arguments += [
                word for name, value in settings.items() for word in (flag, f"{name}:={value}")
            ]
        self.process = subprocess.Popen(
            [sys.executable, *program, *arguments], stdout=self._log, stderr=self._log
        )
        return self

    def shared_memory(self):
        """The files of the segments that the node's process has made for Fast DDS."""
        opened = (each.path for each in psutil.Process(self.process.pid).open_files())
        locks = (re.fullmatch(r"(/dev/shm/fast[a-z]+_[0-9a-f]{16})_el", each) for each in opened)
        return [Path(each[1]) for each in locks if each]

    def camera(self, topic="image", kind=Image, qos=10):
        publisher = self.node.create_publisher(kind, topic, qos)
        until(publisher.get_subscription_count)
        time.sleep(0.3)  # the other side matches a little later
        return publisher

    def listen(self, topic, kind, matched=True, qos=100):
        received = []
        self.node.create_subscription(kind, topic, lambda message: received.append(message), qos)
        if matched:
            until(lambda: self.node.count_publishers(self.node.resolve_topic_name(topic)))
            time.sleep(0.3)
        return received

    def output(self, topic, camera=""):
        return self.listen(f"trunk_segmenter/{camera}{topic}", class_of(TOPICS[topic]))

    def call(self, service, kind, node="trunk_segmenter", **fields):
        client = self.node.create_client(kind, f"{node}/{service}")
        assert client.wait_for_service(30)
        time.sleep(0.2)
        future = client.call_async(kind.Request(**fields))
        until(future.done)
        return future.result()

    def set(self, **values):
        parameters = [
            Parameter(name, value=value).to_parameter_msg() for name, value in values.items()
        ]
        return self.call(
            "set_parameters_atomically", SetParametersAtomically, parameters=parameters
        ).result

    def get(self, name):
        return self.call("get_parameters", GetParameters, names=[name]).values[0]

    def diagnostics(self, camera=""):
        """The next status of this camera, as a dictionary."""
        name, seen = f"{self.namespace[1:]}/trunk_segmenter: {camera}image", len(self._reports)
        status = until(
            lambda: [
                each
                for report in self._reports[seen:]
                for each in report.status
                if each.name == name
            ]
        )[0]
        return {
            "level": status.level,
            "message": status.message,
            **{each.key: each.value for each in status.values},
        }


def exchange(camera, message, *outputs):
    """Send a frame, and return its answer on each output."""
    counts = [len(each) for each in outputs]
    camera.publish(message)
    answers = [
        until(
            lambda each=each, count=count: [
                m for m in each[count:] if stamp_of(m) == stamp_of(message)
            ]
        )[0]
        for each, count in zip(outputs, counts, strict=True)
    ]
    return answers if len(answers) > 1 else answers[0]
