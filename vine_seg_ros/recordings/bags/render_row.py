"""`vine-seg render`: a synthetic bag in which a robot drives along a row with an RGB-D camera."""

from itertools import islice
from pathlib import Path

import numpy as np

from vine_seg_ros.core.progress import Progress, silent
from vine_seg_ros.core.units import NANOSECONDS
from vine_seg_ros.frames.vines import Vine, write_vines
from vine_seg_ros.geometry.poses import transform_points
from vine_seg_ros.recordings.bags.writer import BAG_MESSAGES, write_bag
from vine_seg_ros.simulation.drive import drive, mount_of
from vine_seg_ros.simulation.settings import RenderSettings
from vine_seg_ros.simulation.viewpoints import robot_camera
from vine_seg_ros.simulation.vineyard import Vineyard

RATE = 15  # frames a second
START_NS = 1_700_000_000 * NANOSECONDS
OPTICAL_FRAME = "camera_color_optical_frame"


def render_row(out: Path, settings: RenderSettings, progress: Progress = silent) -> None:
    """Write the bag `out`, with RealSense's topic names, and `out/truth.csv`, in `odom`."""
    vineyard, make = Vineyard(settings.seed), BAG_MESSAGES
    camera = robot_camera((settings.height, settings.width), 0, settings.distance)
    frames = drive(vineyard, camera, settings.speed / RATE, settings.noisy)
    truth: dict[float, tuple[float, Vine]] = {}  # by true x: the least distance, and the vine then
    with write_bag(out) as write:
        mounting = make.transform(
            make.header(START_NS, "base_link"), OPTICAL_FRAME, mount_of(camera)
        )
        write("/tf_static", START_NS, mounting)
        for index, frame in enumerate(islice(frames, settings.frames)):
            now = START_NS + index * NANOSECONDS // RATE
            header = make.header(now, OPTICAL_FRAME)
            write("/tf", now, make.transform(make.header(now, "odom"), "base_link", frame.odometry))
            write("/camera/color/camera_info", now, make.camera_info(header, camera.model))
            depth = make.image(header, frame.depth_mm, "16UC1")
            write("/camera/aligned_depth_to_color/image_raw", now, depth)
            write("/camera/color/image_raw", now, make.image(header, frame.rendering.image, "rgb8"))
            for tube in frame.rendering.tubes:
                # Vines of the next row show through, but are not the robot's job.
                if abs(tube.axis[0, 1]) < vineyard.row_spacing / 2:
                    # Odometry drifts, so the truth in `odom` is taken when the robot is closest.
                    base = transform_points(frame.world_in_odom, tube.axis[0])
                    distance = float(np.linalg.norm(base - frame.odometry[:3, 3]))
                    if distance < truth.get(tube.axis[0, 0], (np.inf,))[0]:
                        truth[tube.axis[0, 0]] = distance, Vine(0, base, tube.diameter)
            progress(index + 1, settings.frames, "")
    in_order = (truth[each][1] for each in sorted(truth))
    write_vines(
        out / "truth.csv", [Vine(n, each.base, each.diameter) for n, each in enumerate(in_order, 1)]
    )
