"""What reading a bag costs beyond rosbags and OpenCV, and whether memory grows with its length."""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
from rosbags import rosbag2
from rosbags.highlevel import AnyReader

from benchmarks.measures import print_table, seconds
from vine_seg_ros.messages.reading import COMPRESSED
from vine_seg_ros.recordings.bags.types import standard_types
from vine_seg_ros.recordings.bags.writer import BAG_MESSAGES
from vine_seg_ros.recordings.inputs import open_recording
from vine_seg_ros.recordings.recording import frames_of
from vine_seg_ros.simulation.workload import workload

FRAMES, ROUNDS = 300, 5
PEAK = """import os, sys
from benchmarks import bags, measures
bags.ours(bags.Path(sys.argv[1]))
print(measures.peak_megabytes(os.getpid()))"""


def _write(path, storage, shape, count):
    message = BAG_MESSAGES.jpeg(BAG_MESSAGES.header(1, "camera"), workload(shape, 6)[0])
    data = standard_types().serialize_cdr(message, COMPRESSED)
    with rosbag2.Writer(path, version=9, storage_plugin=storage) as writer:
        connection = writer.add_connection("/image", COMPRESSED, typestore=standard_types())
        for index in range(count):
            writer.write(connection, index * 33_000_000, data)
    return path


def bare(path):
    with AnyReader([path]) as reader:
        for connection, _, data in reader.messages():
            cv2.imdecode(reader.deserialize(data, connection.msgtype).data, cv2.IMREAD_COLOR)


def ours(path):
    for _ in frames_of(open_recording(path)):
        pass


def bags():
    """Time reading JPEG frames from SQLite and MCAP, at two sizes."""
    rows = []
    for storage in rosbag2.StoragePlugin:
        for shape in ((480, 640), (720, 1280)):
            with TemporaryDirectory() as scratch:
                short, long = (
                    _write(Path(scratch, f"bag{times}"), storage, shape, times * FRAMES)
                    for times in (1, 10)
                )
                times = [[seconds(read, short) for read in (bare, ours)] for _ in range(ROUNDS)]
                theirs, own = np.median(times, 0) / FRAMES * 1000
                peaks = [
                    round(float(subprocess.check_output([sys.executable, "-c", PEAK, path])))
                    for path in (short, long)
                ]
            figures = (f"{each:.2f}" for each in (theirs, own, own / theirs))
            rows.append([storage.name.lower(), f"{shape[1]}×{shape[0]}", *figures, *peaks])
    header = ["storage", "frames", "bare, ms", "ours, ms", "ratio"]
    print_table("A frame from a bag.", [*header, f"MB at {FRAMES}", f"MB at {10 * FRAMES}"], rows)
