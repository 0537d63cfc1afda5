"""A synthetic bag: a robot drives along a row with an RGB-D camera."""

import csv
from pathlib import Path

import numpy as np

from vine_seg_ros.core.arrays import Shape
from vine_seg_ros.core.frames import NANOSECONDS
from vine_seg_ros.recordings.bag_writer import BAG_MESSAGES, write_bag
from vine_seg_ros.simulation.renderer import render
from vine_seg_ros.simulation.viewpoints import robot_camera
from vine_seg_ros.simulation.vineyard import Vineyard
from vine_seg_ros.workflows.progress import Progress, silent

RATE = 15  # frames a second
SPEED = 0.5  # metres a second
START_NS = 1_700_000_000 * NANOSECONDS
DEPTH_RANGE = 20.0  # metres; beyond it, depth is unknown
OPTICAL_FRAME = "camera_color_optical_frame"


def render_row(
    out: Path, frames: int, shape: Shape, seed: int, progress: Progress = silent
) -> None:
    """Write the bag `out`, with RealSense's topic names, and `out/truth.csv`, in `odom`."""
    vineyard, make = Vineyard(seed), BAG_MESSAGES
    mount = robot_camera(shape, 0)
    aside = mount.position * (0, 1, 0)
    trunks = {}
    with write_bag(out) as write:
        mounting = make.transform(
            make.header(START_NS, "base_link"),
            OPTICAL_FRAME,
            mount.position - aside,
            mount.rotation,
        )
        write("/tf_static", START_NS, mounting)
        for index in range(frames):
            now, travelled = START_NS + index * NANOSECONDS // RATE, index * SPEED / RATE
            camera, header = robot_camera(shape, travelled), make.header(now, OPTICAL_FRAME)
            view = render(vineyard, camera)
            millimetres = np.where(view.depth < DEPTH_RANGE, view.depth * 1000 + 0.5, 0).astype(
                np.uint16
            )
            write(
                "/tf",
                now,
                make.transform(
                    make.header(now, "odom"),
                    "base_link",
                    aside + np.array([travelled, 0, 0]),
                    np.eye(3),
                ),
            )
            write("/camera/color/camera_info", now, make.camera_info(header, camera))
            write(
                "/camera/aligned_depth_to_color/image_raw",
                now,
                make.image(header, millimetres, "16UC1"),
            )
            write("/camera/color/image_raw", now, make.image(header, view.image, "rgb8"))
            # Vines of the row beside the robot; those behind it show through, but are not its job.
            trunks.update(
                {
                    tube.axis[0, 0]: tube
                    for tube in view.tubes
                    if abs(tube.axis[0, 1]) < vineyard.row_spacing / 2
                }
            )
            progress(index + 1, frames, "")

    with (out / "truth.csv").open("w", newline="") as stream:
        table = csv.writer(stream)
        table.writerow(["id", "x", "y", "z", "diameter"])
        for number, (_, tube) in enumerate(sorted(trunks.items()), 1):
            table.writerow([number, *(f"{value:.4f}" for value in (*tube.axis[0], tube.diameter))])
