"""Waiting for depth and TF that come after their image."""

import threading
import time

import pytest
from support.drives import OPTICAL, SHAPE, Shot

from vine_seg_ros.geometry import tf_buffer
from vine_seg_ros.messages.settings import GroundSettings
from vine_seg_ros.messages.synchroniser import ImageKey, SensorSynchroniser, add_transforms


@pytest.fixture(scope="module")
def shots():
    return Shot(0), Shot(0.05)


class Rig:
    """A synchroniser that has the first shot's messages, and is asked about the second image."""

    def __init__(self, first, second):
        self.transforms, self.image = tf_buffer.TfBuffer(), ImageKey(OPTICAL, second.stamp, SHAPE)
        self.synchroniser = SensorSynchroniser(self.transforms, "/image", "/info", "/depth", True)
        add_transforms(self.transforms, first.mount, static=True)
        add_transforms(self.transforms, first.odometry, static=False)
        self.synchroniser.add_info(first.info)
        self.synchroniser.add_depth(first.depth)

    def synchronise(self, max_wait):
        started = time.monotonic()
        matched = self.synchroniser.synchronise(
            self.image, GroundSettings(), "odom", max_wait=max_wait
        )
        return matched, time.monotonic() - started


def test_late_tf_and_depth_end_the_wait_when_they_arrive(shots):
    rig, late = Rig(*shots), shots[1]
    threading.Timer(0.05, add_transforms, (rig.transforms, late.odometry, False)).start()
    threading.Timer(0.1, rig.synchroniser.add_depth, (late.depth,)).start()
    matched, seconds = rig.synchronise(max_wait=20)
    assert seconds < 10
    assert (matched.missing, matched.has_depth) == ((), True)
    assert (matched.camera_state.depth == late.millimetres).all()


def test_while_nothing_arrives_nothing_is_polled(shots, monkeypatch):
    rig, links, interpolate = Rig(*shots), [], tf_buffer._interpolate
    monkeypatch.setattr(
        tf_buffer, "_interpolate", lambda *rest: links.append(rest[0]) or interpolate(*rest)
    )
    matched, seconds = rig.synchronise(max_wait=0.1)
    assert seconds >= 0.1
    assert links.count("base_link") <= 2  # before the wait, and after it
    assert matched.camera_state is None
    assert [each.split()[0] for each in matched.missing] == ["TF", "depth"]


def test_a_waiting_thread_holds_up_no_other_lookup(shots):
    rig = Rig(*shots)
    waiting = threading.Thread(target=rig.synchronise, args=(20,))
    waiting.start()
    time.sleep(0.05)
    rig.synchroniser.look_up(ImageKey(OPTICAL, shots[0].stamp, SHAPE), GroundSettings(), "odom")
    assert waiting.is_alive()
    add_transforms(rig.transforms, shots[1].odometry, static=False)
    rig.synchroniser.add_depth(shots[1].depth)
    waiting.join()
