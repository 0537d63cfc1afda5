"""What `scripts/demo` runs: the real node in its own process, a recording in, a video out."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from itertools import chain
from pathlib import Path
from typing import Any

import rclpy
from rclpy.node import Node

from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.messages.reading import RAW, image_of, stamp_of
from vine_seg_ros.messages.results import DETECTIONS
from vine_seg_ros.nodes.common import shutdown
from vine_seg_ros.nodes.common.process import run
from vine_seg_ros.nodes.common.ros import MESSAGES, class_of
from vine_seg_ros.recordings.inputs import open_recording
from vine_seg_ros.recordings.recording import frames_of
from vine_seg_ros.recordings.video import write_video

SEGMENTER = [
    sys.executable,
    "-m",
    "vine_seg_ros.nodes.trunk_segmenter",
    "--ros-args",
    "-p",
    "overlay_rate:=1000",
    "-p",
    "overlay_width:=1280",
]
MIN_RATE = 10.0  # hertz; a folder of images is played faster than its own rate
SECONDS_TO_FINISH = 10.0  # at most, for the last frame's results


class Demo(Node):
    """Publishes a recording to the node, stamping each frame as it goes, and times the masks."""

    def __init__(self) -> None:
        super().__init__("vine_seg_demo")
        _, source, video = sys.argv
        self._recording, self._video = open_recording(Path(source)), Path(video)
        self._rate = max(self._recording.rate, MIN_RATE)
        self._camera = self.create_publisher(class_of(RAW), "image", 10)
        self._masks: list[tuple[int, int]] = []  # each mask's stamp and arrival
        self._trunks = 0
        self._newest: dict[str, int] = {}  # by topic, the stamp of the newest result
        self._segmenter = subprocess.Popen(SEGMENTER)

    def serve(self) -> None:
        """Play, then print the figures."""
        with write_video(self._video, self._recording.rate) as self._append:
            for kind, topic, callback in (
                (RAW, "mask", self._on_mask),
                (RAW, "overlay", self._on_overlay),
                (DETECTIONS, "detections", self._on_detections),
            ):
                self._listen(kind, f"trunk_segmenter/{topic}", callback)
            sent = self._play()
            self.close()  # or the node would warn of silence while the video is written
        if not self._masks:
            raise VineSegError("the node returned no mask")
        latencies = sorted((arrival - stamp) / 1e6 for stamp, arrival in self._masks)
        seconds = (self._masks[-1][1] - self._masks[0][1]) / 1e9
        print(f"{len(latencies)} of {sent} frames came back, with {self._trunks} trunks")
        if seconds:
            print(f"rate: {(len(latencies) - 1) / seconds:.1f} Hz, played at {self._rate:.1f} Hz")
        print(
            f"latency from camera to mask: median {statistics.median(latencies):.1f} ms, "
            f"worst {latencies[-1]:.1f} ms"
        )
        print(f"overlay video: {self._video}")

    def close(self) -> None:
        """End the segmenter's process."""
        self._segmenter.terminate()
        self._segmenter.wait()

    def _listen(self, kind: str, topic: str, callback: Callable[[Any], None]) -> None:
        def receive(message: Any) -> None:
            self._newest[topic] = stamp_of(message)
            callback(message)

        self._newest[topic] = 0
        self.create_subscription(class_of(kind), topic, receive, 10)

    def _play(self) -> int:
        frames = frames_of(self._recording)
        first = next(frames)  # now, while the node loads: a large bag is slow to start
        while not self._camera.get_subscription_count():
            self._spin_until(time.monotonic() + 0.1)
        due = self._spin_until(time.monotonic() + 0.5)  # until the node has discovered us too
        sent = 0
        for frame in chain([first], frames):
            message = MESSAGES.image(MESSAGES.header(0, frame.frame_id), frame.image, "bgr8")
            message.header.stamp = self.get_clock().now().to_msg()
            self._camera.publish(message)
            sent += 1
            due = self._spin_until(due + 1 / self._rate)
        # The node drops frames when it is late, but never the last.
        deadline = time.monotonic() + SECONDS_TO_FINISH
        while min(self._newest.values()) < stamp_of(message) and time.monotonic() < deadline:
            self._spin_until(time.monotonic() + 0.02)
        return sent

    def _spin_until(self, deadline: float) -> float:
        shutdown.check()  # first, since Ctrl-C ends the node too
        if self._segmenter.poll() is not None:
            raise VineSegError("the node has ended; its message is above")
        while True:
            rclpy.spin_once(self, timeout_sec=max(deadline - time.monotonic(), 0))
            if time.monotonic() >= deadline:
                return deadline

    def _on_mask(self, message: Any) -> None:
        self._masks.append((stamp_of(message), self.get_clock().now().nanoseconds))

    def _on_overlay(self, message: Any) -> None:
        self._append(image_of(message))

    def _on_detections(self, message: Any) -> None:
        self._trunks += len(message.detections)


if __name__ == "__main__":
    run(__name__, "Demo")
