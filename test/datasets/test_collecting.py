import cv2
import numpy as np
from support.command import vine_seg

from vine_seg_ros.core.images import write_image
from vine_seg_ros.datasets.collect import collect
from vine_seg_ros.recordings.inputs import open_recording
from vine_seg_ros.simulation.renderer import render
from vine_seg_ros.simulation.viewpoints import robot_camera
from vine_seg_ros.simulation.vineyard import Vineyard


def test_of_each_stop_one_sharp_frame_is_picked(project, tmp_path):
    rng = np.random.default_rng(0)
    for stop in range(4):
        image = render(Vineyard(1), robot_camera((240, 320), stop * 0.7)).image
        for shot in range(30 if stop == 0 else 5):  # parked, under passing clouds
            noisy = np.clip(image * rng.uniform(0.8, 1.1) + rng.normal(0, 2, image.shape), 0, 255)
            blurred = cv2.blur(noisy, (9, 1)) if shot % 5 != 3 else noisy
            write_image(tmp_path / "row" / f"{stop}_{shot}.png", blurred.astype(np.uint8))
    write_image(tmp_path / "row" / "4_covered.png", np.zeros_like(image))
    said = vine_seg("collect", tmp_path / "row", "--project", project.folder, "--count", 10)
    picks = [each.name.removesuffix(".png").split("_") for each in project.entries()]
    assert [(stop, int(shot) % 5) for stop, shot in picks] == [(each, 3) for each in "0123"]
    assert "Only 4" in said


def test_collecting_again_adds_nothing_and_a_greater_count_adds_the_rest(project, row_bag):
    recordings = [open_recording(row_bag)]
    added = [collect(project, recordings, count).added for count in (2, 2, 3, 0, 0)]
    assert added == [2, 0, 1, 5, 0]
    assert len({each.stamp_ns for each in project.entries()}) == 8


def test_picks_spread_along_a_real_row(project, data):
    collect(project, [open_recording(data / "row_sequence")], 8)
    positions = [each.position for each in project.entries()]
    assert len(positions) == 8
    assert np.diff(positions).min() >= 4
    assert np.diff([0, *positions, 119]).max() <= 35
