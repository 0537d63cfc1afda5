"""What the labeller node costs the robot while it works, and how much memory it takes."""

import os
import shutil
import time
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import rclpy
from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.executors import SingleThreadedExecutor
from std_srvs.srv import Trigger

from benchmarks.dropclick import taught_project
from benchmarks.measures import DATA, peak_megabytes, print_table
from benchmarks.node import PROFILE, TRUNKS, Camera, segmenter, start
from vine_seg_ros.nodes.common.ros import LATCHED_QOS
from vine_seg_ros.simulation.workload import workload

RATE, FRAMES, ROUNDS = 10, 200, 2


def yielding():
    """`trunk_segmenter` at 10 Hz, in turns alone, beside `~/label` and beside `~/teach`."""
    os.environ["FASTRTPS_DEFAULT_PROFILES_FILE"] = str(PROFILE)
    rclpy.init()
    node, executor = rclpy.create_node("benchmark"), SingleThreadedExecutor()
    executor.add_node(node)
    image, _ = workload((480, 640), TRUNKS)
    status = {}
    node.create_subscription(
        DiagnosticStatus,
        "labeller/status",
        lambda message: status.update({each.key: each.value for each in message.values}),
        LATCHED_QOS,
    )

    def call(service):
        client = node.create_client(Trigger, f"labeller/{service}")
        client.wait_for_service()
        time.sleep(0.3)
        executor.spin_until_future_complete(future := client.call_async(Trigger.Request()))
        assert future.result().success, future.result().message
        return future.result().message

    times, peaks = {"idle": [], "label": [], "teach": []}, {}
    with ExitStack() as stack:
        project = Path(stack.enter_context(TemporaryDirectory()), "project")
        shutil.copytree(taught_project("trunks").folder, project)
        values = (
            f"project:={project}",
            f"recording:={DATA / 'row_sequence'}",
            "count:=0",
            "seed:=1",
        )
        flags = [word for each in values for word in ("-p", each)]
        labeller = start(stack, "vine_seg_ros.nodes.labeller", "--ros-args", *flags)
        segmenter(stack, "robot")
        camera = Camera(node, executor, "robot")
        for _ in range(ROUNDS):
            for job, latencies in times.items():
                if job != "idle":
                    started = call(job)
                    while status.get("job") != started or not status["remark"].endswith(
                        tuple("0123456789") if job == "teach" else "objects"
                    ):
                        executor.spin_once(0.1)
                latencies += camera.stream(image, FRAMES, RATE)[2:]
                family = [labeller, *labeller.children()]
                peaks[job] = round(sum(peak_megabytes(each.pid) for each in family))
                if job != "idle":
                    call("cancel")
    rclpy.shutdown()
    usual = np.percentile(times["idle"], 99)
    rows = [
        [job, *np.percentile(each, [50, 99]), f"{np.percentile(each, 99) / usual:.2f}", peaks[job]]
        for job, each in times.items()
    ]
    header = ["the labeller", "median, ms", "99th, ms", "ratio", "its peak MB"]
    print_table(f"From a 640×480 frame to its mask, at {RATE} Hz.", header, rows)
