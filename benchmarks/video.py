"""`vine-seg segment` on a video, against its two parts timed alone."""

import subprocess
import sys
import time
from itertools import islice

import numpy as np

from benchmarks.measures import OUT, print_table
from vine_seg_ros import Pipeline
from vine_seg_ros.recordings.inputs import open_recording
from vine_seg_ros.recordings.recording import frames_of
from vine_seg_ros.recordings.video import write_video
from vine_seg_ros.simulation.renderer import render
from vine_seg_ros.simulation.viewpoints import robot_camera
from vine_seg_ros.simulation.vineyard import Vineyard

RENDERED, FRAMES, ROUNDS = 60, 1800, 3
CHUNK = 100  # frames decoded ahead, outside the pipeline's time


def _seconds(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def _rendered():
    """A minute at 1280×720, driving to and fro."""
    if not (path := OUT / "row.mp4").exists():
        vineyard = Vineyard(1)
        images = [
            render(vineyard, robot_camera((720, 1280), index / 60)).image
            for index in range(RENDERED)
        ]
        with write_video(path, 30) as append:
            for image in (images + images[::-1]) * (FRAMES // RENDERED // 2):
                append(image)
    return path


def video(path=None):
    """The whole command, start-up included, against decoding and the pipeline timed alone."""
    recording, pipeline = open_recording(path or _rendered()), Pipeline.load()
    command = [
        sys.executable,
        "-m",
        "vine_seg_ros.cli",
        "segment",
        recording.path,
        "--out",
        OUT / "segmented",
    ]

    def inference():
        frames, seconds = frames_of(recording), 0
        while chunk := list(islice(frames, CHUNK)):
            seconds += _seconds(
                lambda chunk=chunk: sum(len(pipeline(frame.image)) for frame in chunk)
            )
        return seconds

    rounds = [
        (
            _seconds(lambda: sum(1 for _ in frames_of(recording))),
            inference(),
            _seconds(lambda: subprocess.run(command, check=True, capture_output=True)),
        )
        for _ in range(ROUNDS)
    ]
    decoding, inferring, whole = np.median(rounds, axis=0).tolist()
    print_table(
        f"{recording.count} frames on {pipeline.runtime}; median seconds of {ROUNDS} rounds.",
        ["decoding alone", "pipeline alone", "their sum", "`vine-seg segment`", "ratio"],
        [
            [
                decoding,
                inferring,
                decoding + inferring,
                whole,
                f"{whole / (decoding + inferring):.2f}",
            ]
        ],
    )
