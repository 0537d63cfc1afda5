"""What the node adds to the pipeline, and what it takes from the robot."""

import os
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import psutil
import rclpy
from rclpy.executors import SingleThreadedExecutor
from sensor_msgs.msg import Image

from benchmarks.measures import peak_megabytes, print_table
from benchmarks.stages import THREADS
from vine_seg_ros.messages.reading import stamp_of
from vine_seg_ros.nodes.common.ros import MESSAGES
from vine_seg_ros.perception.pipeline import Pipeline
from vine_seg_ros.perception.settings import DetectionSettings, ModelSettings
from vine_seg_ros.simulation.workload import workload

PROFILE = Path(__file__).parents[1] / "config" / "fastdds_large_images.xml"
RATE, TRUNKS = 30, 6
ROUNDS, BURST = 10, 30
SECONDS_STREAMING, SECONDS_IDLE = 30, 15


class Camera:
    """Publishes frames to one node, and times its masks."""

    def __init__(self, node, executor, name):
        self._executor = executor
        self._publisher = node.create_publisher(Image, f"{name}/image", 5)
        self._latencies = []
        node.create_subscription(Image, f"{name}/mask", self._on_mask, 5)
        while not self._publisher.get_subscription_count():
            time.sleep(0.1)
        time.sleep(1)

    def _on_mask(self, mask):
        self._latencies.append((time.time_ns() - stamp_of(mask)) / 1e6)

    def stream(self, image, count, rate=RATE):
        """Milliseconds from publishing to receiving, for each frame that came back."""
        message, self._latencies, due = (
            MESSAGES.image(MESSAGES.header(0, ""), image, "bgr8"),
            [],
            time.monotonic(),
        )
        for index in range(count):
            message.header = MESSAGES.header(time.time_ns(), "")
            self._publisher.publish(message)
            due += 1 / rate if index < count - 1 else 0.2
            while (left := due - time.monotonic()) > 0:
                self._executor.spin_once(left)
        return self._latencies


def _paced(pipeline, image, count):
    """The pipeline at a camera's pace: between frames its threads sleep, as the node's do."""
    times = []
    for _ in range(count):
        started = time.perf_counter()
        pipeline(image).label_image()
        times.append((time.perf_counter() - started) * 1000)
        time.sleep(max(1 / RATE - times[-1] / 1000, 0))
    return times


def start(stack, *arguments):
    process = stack.enter_context(
        subprocess.Popen([sys.executable, "-m", *arguments], stderr=subprocess.DEVNULL)
    )
    stack.callback(process.terminate)
    return psutil.Process(process.pid)


def segmenter(stack, name, *parameters):
    words = [word for each in (f"threads:={THREADS}", *parameters) for word in ("-p", each)]
    return start(
        stack,
        "vine_seg_ros.nodes.trunk_segmenter",
        "--ros-args",
        "-r",
        f"__node:={name}",
        "-r",
        f"image:={name}/image",
        *words,
    )


def _latency(node, executor):
    image, _ = workload((720, 1280), TRUNKS)
    pipeline = Pipeline(ModelSettings(threads=THREADS), DetectionSettings(max_detections=TRUNKS))
    assert len(pipeline(image)) == TRUNKS
    with ExitStack() as stack:
        segmenter(stack, "timed", f"max_detections:={TRUNKS}")
        start(stack, "benchmarks.relay")
        ours, relay = Camera(node, executor, "timed"), Camera(node, executor, "relay")
        runs = {
            "pipeline alone": lambda *job: _paced(pipeline, *job),
            "bare relay node": relay.stream,
            "trunk_segmenter": ours.stream,
        }
        times = {name: [] for name in runs}
        for _ in range(ROUNDS):
            for name, run in runs.items():
                times[name] += run(image, BURST)[2:]
    rows = [
        [name, *(f"{ms:.2f}" for ms in np.percentile(each, [50, 99]))]
        for name, each in times.items()
    ]
    print_table(
        f"1280×720 with {TRUNKS} trunks at {RATE} Hz on {pipeline.runtime}; milliseconds.",
        ["", "median", "99th"],
        rows,
    )
    alone, relayed, whole = (np.median(each) for each in times.values())
    print(
        "\nBeyond the relay, the node adds "
        f"{(whole - relayed) / alone - 1:.0%} to the pipeline's time."
    )


def _footprint(node, executor):
    image, _ = workload((480, 640), TRUNKS)
    with ExitStack() as stack:
        process = segmenter(stack, "steady")
        camera = Camera(node, executor, "steady")
        process.cpu_percent()
        returned = len(camera.stream(image, RATE * SECONDS_STREAMING))
        busy = process.cpu_percent()
        idle = process.cpu_percent(SECONDS_IDLE)
        row = [
            f"{RATE * SECONDS_STREAMING - returned} of {RATE * SECONDS_STREAMING}",
            round(peak_megabytes(process.pid)),
            busy,
            idle,
        ]
    print_table(
        f"640×480 at {RATE} Hz, every trunk segmented.",
        ["frames dropped", "peak MB", "% of a core", "% of a core, idle"],
        [row],
    )


def node():
    """Camera to mask over DDS, against a bare relay; then drops, memory and idle load."""
    # Without it, resending parts of images takes far longer than anything that the node does.
    os.environ["FASTRTPS_DEFAULT_PROFILES_FILE"] = str(PROFILE)
    rclpy.init()
    harness, executor = rclpy.create_node("benchmark"), SingleThreadedExecutor()
    executor.add_node(harness)
    _latency(harness, executor)
    _footprint(harness, executor)
    rclpy.shutdown()
