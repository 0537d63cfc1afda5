import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vine_seg_ros import VineSegError
from vine_seg_ros.geometry.poses import pose_at, quaternion_of
from vine_seg_ros.geometry.tf_buffer import NotYetError, TfBuffer

SECOND = 10**9
STILL = (0, 0, 0, 1)
vectors = st.tuples(*[st.floats(-1.5, 1.5)] * 3).map(np.array)


def pose(position, turn):
    return pose_at(position, cv2.Rodrigues(turn)[0])


def add(transforms, parent, child, stamp, matrix, sign=1):
    transforms.add(parent, child, stamp, matrix[:3, 3], sign * quaternion_of(matrix))


@given(vectors, vectors, vectors, st.integers(0, SECOND), st.sampled_from([1, -1]))
def test_a_steady_motion_is_interpolated_exactly(start, velocity, spin, stamp, sign):
    def at(time_ns):
        share = time_ns / SECOND
        return pose(start + share * velocity, start) @ pose(np.zeros(3), share * spin)

    transforms = TfBuffer()
    add(transforms, "odom", "robot", 0, at(0))
    add(transforms, "odom", "robot", SECOND, at(SECOND), sign)
    np.testing.assert_allclose(transforms.lookup("odom", "robot", stamp), at(stamp), atol=1e-4)


@given(st.lists(st.tuples(vectors, vectors), min_size=3, max_size=3))
def test_a_lookup_goes_up_one_branch_and_down_another(motions):
    robot, camera, arm = (pose(*each) for each in motions)
    transforms = TfBuffer()
    add(transforms, "odom", "robot", 5, robot)
    add(transforms, "robot", "camera", None, camera)
    add(transforms, "robot", "arm", None, arm)
    np.testing.assert_allclose(transforms.lookup("odom", "camera", 5), robot @ camera, atol=1e-4)
    # The odometry is not needed between these two, so no stamp is too late.
    between = transforms.lookup("arm", "camera", 99 * SECOND)
    np.testing.assert_allclose(arm @ between, camera, atol=1e-4)


def driven(*seconds):
    transforms = TfBuffer()
    for each in seconds:
        transforms.add("odom", "robot", round(each * SECOND), (each, 0, 0), STILL)
    return transforms


def test_nothing_is_extrapolated_unless_asked_and_then_only_a_little():
    transforms = driven(10, 10.2, 10.1)
    with pytest.raises(NotYetError, match=r"TF from robot to odom .*-0.10 s"):
        transforms.lookup("odom", "robot", 103 * SECOND // 10)
    ahead = transforms.lookup("odom", "robot", 103 * SECOND // 10, SECOND // 4)
    assert ahead[0, 3] == pytest.approx(10.3)
    for stamp in (9 * SECOND, 11 * SECOND):
        with pytest.raises(VineSegError):
            transforms.lookup("odom", "robot", stamp, SECOND // 4)


@pytest.mark.parametrize(
    ("seconds", "asked"), [((10, 15), 12), ((10, 11, 12, 5), 11), (range(30), 5)]
)
def test_a_gap_a_jump_back_and_age_leave_nothing_to_interpolate(seconds, asked):
    with pytest.raises(VineSegError, match="stamp"):
        driven(*seconds).lookup("odom", "robot", asked * SECOND)


def test_loops_and_nonsense_do_no_harm():
    transforms = TfBuffer()
    transforms.add("a", "b", None, (1, 0, 0), STILL)
    transforms.add("b", "a", None, (1, 0, 0), STILL)
    transforms.add("b", "c", None, (0, 0, 0), (0, 0, 0, 0))
    transforms.add("b", "d", None, (np.nan, 0, 0), STILL)
    for frame in "cd":
        with pytest.raises(VineSegError, match=f"TF from {frame} to a"):
            transforms.lookup("a", frame, 0)
