"""Writes results as a bag with the node's topics, so that its RViz layout shows them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from vine_seg_ros.core.units import NANOSECONDS
from vine_seg_ros.frames.frame import Frame
from vine_seg_ros.frames.instances import Instances
from vine_seg_ros.frames.vines import Trunk
from vine_seg_ros.messages.results import ImageResult
from vine_seg_ros.messages.spatial import PositionResult
from vine_seg_ros.recordings.bags.writer import BAG_MESSAGES, write_bag

NODE = "/trunk_segmenter"
MAX_PAUSE_NS = 5 * NANOSECONDS


@contextmanager
def write_results(
    path: Path, rate: float, with_images: bool = False
) -> Iterator[Callable[..., None]]:
    """Open a compressed bag, and yield `append(frame, found, trunks=())`.

    Headers keep the source's stamps. The bag's own clock follows them, except that it never goes
    back or waits long, so that it plays through; frames without a stamp come at `rate`.
    """
    clock = stamp = -1

    def append(frame: Frame, found: Instances, trunks: Sequence[Trunk] = ()) -> None:
        nonlocal clock, stamp
        period = round(NANOSECONDS / rate)
        now = max(stamp, 0) + period if frame.stamp_ns is None else frame.stamp_ns
        step = now - stamp if 0 < now - stamp <= MAX_PAUSE_NS else period
        clock, stamp = max(now, 0) if clock < 0 else clock + step, now
        result = ImageResult(BAG_MESSAGES.header(stamp, frame.frame_id), frame.image, found)
        if with_images:
            write("/image", clock, BAG_MESSAGES.image(result.header, frame.image, "bgr8"))
        messages = result.detection_topics(BAG_MESSAGES) | result.overlay_topics(BAG_MESSAGES)
        if camera_state := frame.camera_state:
            header = BAG_MESSAGES.header(stamp, camera_state.target_frame)
            messages |= PositionResult(
                header, found, trunks, camera_state.robot_in_target
            ).position_topics(BAG_MESSAGES)
        for topic, build in messages.items():
            write(f"{NODE}/{topic}", clock, build())

    with write_bag(path, compress=True) as write:
        yield append
