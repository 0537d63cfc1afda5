import csv

import cv2
import numpy as np
from rosbags.highlevel import AnyReader

from vine_seg_ros.simulation.renderer import render
from vine_seg_ros.simulation.viewpoints import robot_camera
from vine_seg_ros.simulation.vineyard import Vineyard


def test_a_seed_gives_one_vineyard():
    first, again, other = (
        render(Vineyard(seed), robot_camera((96, 128), 3)).image for seed in (5, 5, 6)
    )
    assert (first == again).all()
    assert (first != other).mean() > 0.9


def into_parent(message, points):
    pose = message.transforms[0].transform
    turn, shift = pose.rotation, pose.translation
    axis = np.array([turn.x, turn.y, turn.z])
    rotation = cv2.Rodrigues(axis / max(np.linalg.norm(axis), 1e-12) * 2 * np.arccos(turn.w))[0]
    return points @ rotation.T + (shift.x, shift.y, shift.z)


def test_depth_intrinsics_and_tf_put_the_trunks_where_truth_says(row_bag):
    with AnyReader([row_bag]) as reader:
        last = {
            each.topic: reader.deserialize(data, each.msgtype)
            for each, _, data in reader.messages()
        }
    depth = (
        last["/camera/aligned_depth_to_color/image_raw"].data.view("<u2").reshape(240, 320) / 1000
    )
    rows, columns = np.nonzero(depth)
    rays = (
        np.column_stack([columns, rows, np.ones(len(rows))])
        @ np.linalg.inv(last["/camera/color/camera_info"].k.reshape(3, 3)).T
    )
    points = into_parent(
        last["/tf"], into_parent(last["/tf_static"], rays * depth[rows, columns, None])
    )
    assert abs(np.median(points[rows > 220, 2])) < 0.002  # the ground

    with (row_bag / "truth.csv").open() as stream:
        truth = list(csv.DictReader(stream))
    assert list(truth[0]) == ["id", "x", "y", "z", "diameter"]
    feet = points[(points[:, 2] > 0.01) & (points[:, 2] < 0.04), :2]
    near = [
        np.linalg.norm(feet - (float(each["x"]), float(each["y"])), axis=1).min()
        < float(each["diameter"])
        for each in truth
    ]
    assert sum(near) >= max(len(truth) - 1, 2)  # one may have left the view
