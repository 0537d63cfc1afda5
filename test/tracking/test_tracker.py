"""Track states, and what lets `associate` and `locate` run on two threads."""

import copy

import numpy as np
import pytest
from support.drives import Shot

from vine_seg_ros.frames.instances import Instances
from vine_seg_ros.tracking.track import TrackState
from vine_seg_ros.tracking.tracker import Tracker

SECOND = 10**9


@pytest.fixture(scope="module")
def scene():
    shot = Shot()
    return shot.view.trunks, shot.camera_state()


def drive(tracker, scene, seconds):
    found, camera_state = scene
    for each in seconds:
        tracked = tracker.associate(found, each * SECOND, camera_state)
        trunks = tracker.locate(tracked, camera_state)
    return tracked, trunks


@pytest.mark.parametrize(
    ("shown", "states"),
    [("xx......x", "TTMMMMMRR"), ("xxxxx.x" + "." * 9, "TTTTCMC" + "M" * 8 + "R")],
)
def test_a_track_is_tentative_confirmed_missed_and_then_removed(shown, states):
    tracker, box = Tracker(), Instances.of_boxes((480, 640), np.float32([[100, 100, 130, 400]]))
    frames = [
        tracker.associate(box if each == "x" else box.take([]), number * SECOND // 8, None)
        for number, each in enumerate(shown)
    ]
    assert "".join(each.state_of(1).name[0] for each in frames) == states


def test_a_landmark_keeps_an_id_alive_without_its_box(scene):
    tracker = Tracker()
    _, trunks = drive(tracker, scene, range(3))
    tracked = tracker.associate(scene[0].take([]), 60 * SECOND, scene[1])
    assert not tracked.box_states
    assert tracked.state_of(trunks[0].id) is TrackState.MISSED


def test_a_snapshot_is_not_changed_by_later_frames(scene):
    tracker = Tracker()
    tracked, _ = drive(tracker, scene, range(2))
    before = copy.deepcopy((tracked.box_states, vars(tracked.landmarks)))
    drive(tracker, (scene[0].take([1]), scene[1]), range(2, 30))
    tracker.finish()
    assert tracked.landmarks.ids
    np.testing.assert_equal((tracked.box_states, vars(tracked.landmarks)), before)


def test_a_frame_that_is_located_after_time_jumped_back_lends_no_ids(scene):
    (found, camera_state), removed = scene, []
    tracker = Tracker(removed.append)
    _, trunks = drive(tracker, scene, range(10, 13))
    late = tracker.associate(found, 13 * SECOND, camera_state)
    tracker.associate(found.take([]), SECOND, camera_state)
    assert [each.id for each in tracker.locate(late, camera_state)] == [each.id for each in trunks]

    tracked, _ = drive(tracker, (found.take([trunks[-1].index]), camera_state), [2])
    assert tracked.found.ids == tracker.landmarks.ids == (1,) != (trunks[-1].id,)
    assert len(removed) == len(trunks)
