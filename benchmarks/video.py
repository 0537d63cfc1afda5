"""`vine-seg segment` on a video, against its two parts timed alone."""

import shutil
import subprocess
import sys
from itertools import islice

import numpy as np

from benchmarks.measures import DATA, OUT, print_table, seconds
from vine_seg_ros import Pipeline
from vine_seg_ros.core.files import replacing
from vine_seg_ros.recordings.inputs import open_recording
from vine_seg_ros.recordings.recording import frames_of
from vine_seg_ros.recordings.video import write_video
from vine_seg_ros.simulation.renderer import render
from vine_seg_ros.simulation.viewpoints import robot_camera
from vine_seg_ros.simulation.vineyard import Vineyard

RENDERED, FRAMES, ROUNDS = 60, 1800, 3
PHOTOS, PASSES = DATA / "row_sequence", 8  # 120 consecutive frames of a real row
CHUNK = 100  # frames decoded ahead, outside the pipeline's time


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


def _real():
    """960 real frames in H.264 at 1280×720, which OpenCV cannot write; None if it fails."""
    if (path := OUT / "row_h264.mp4").exists():
        return path
    if not PHOTOS.is_dir():
        problem = f"{PHOTOS} is absent"
    elif not shutil.which("ffmpeg"):
        problem = "it needs ffmpeg, from `sudo apt install ffmpeg` or from conda-forge"
    else:
        source = f"-loglevel error -nostdin -stream_loop {PASSES - 1} -framerate 30 -i %03d.jpg"
        codec = "-vf scale=1280:720:out_range=tv -c:v libx264 -crf 23 -pix_fmt yuv420p"
        try:
            with replacing(path) as scratch:
                command = ["ffmpeg", *source.split(), *codec.split(), scratch]
                subprocess.run(command, cwd=PHOTOS, check=True)
            return path
        except subprocess.CalledProcessError:
            problem = "ffmpeg failed; it must have been built with libx264"
    print(f"The real H.264 video is left out: {problem}.", file=sys.stderr)
    return None


def _timed(path, pipeline):
    """The frames, their objects, and the median seconds of decoding, pipeline and command."""
    recording, objects = open_recording(path), []
    command = [
        sys.executable,
        "-m",
        "vine_seg_ros.cli",
        "segment",
        path,
        "--out",
        OUT / "segmented",
    ]

    def inference():
        frames, total = frames_of(recording), 0
        while chunk := list(islice(frames, CHUNK)):
            total += seconds(objects.extend, (len(pipeline(frame.image)) for frame in chunk))
        return total

    rounds = [
        (
            seconds(lambda: sum(1 for _ in frames_of(recording))),
            inference(),
            seconds(lambda: subprocess.run(command, check=True, capture_output=True)),
        )
        for _ in range(ROUNDS)
    ]
    return len(objects) // ROUNDS, float(np.mean(objects)), np.median(rounds, axis=0).tolist()


def video(path=None):
    """The whole command, start-up included, against decoding and the pipeline timed alone."""
    videos = (
        {path.name: path} if path else {"rendered, MPEG-4": _rendered(), "real, H.264": _real()}
    )
    pipeline, rows = Pipeline.load(), []
    for name, file in videos.items():
        if file:
            frames, objects, (decoding, inferring, whole) = _timed(file, pipeline)
            parts = decoding + inferring
            rows.append(
                [name, frames, objects, decoding, inferring, parts, whole, f"{whole / parts:.2f}"]
            )
    times = "decoding alone", "pipeline alone", "their sum", "`vine-seg segment`"
    print_table(
        f"On {pipeline.runtime}; median seconds of {ROUNDS} rounds.",
        ["video", "frames", "trunks a frame", *times, "ratio"],
        rows,
    )
