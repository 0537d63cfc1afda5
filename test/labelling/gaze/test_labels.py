import numpy as np
import pytest

pytest.importorskip("skimage")

from support.command import vine_seg
from support.projects import SHAPE, block

from benchmarks.metrics.gaze import gaze_measures
from vine_seg_ros.core.images import read_image, write_image
from vine_seg_ros.datasets import rle
from vine_seg_ros.datasets.project.project import Project
from vine_seg_ros.datasets.prompts import click_point
from vine_seg_ros.geometry.patches import holds
from vine_seg_ros.labelling import operations
from vine_seg_ros.labelling.gaze.settings import GazeSettings
from vine_seg_ros.labelling.gaze.snapping import constant_offset, snapped, without_repeats
from vine_seg_ros.labelling.gaze.superpixels import segment_by_colour


@pytest.mark.parametrize("seed", range(5))
def test_a_constant_offset_is_found_among_fixations_on_nothing(seed):
    rng = np.random.default_rng(seed)
    offset, frames = rng.uniform(-0.05, 0.05, 2), []
    for _ in range(20):
        centres = rng.random((6, 2))
        points = centres[:4] - offset + rng.normal(0, 0.01, (4, 2))
        frames.append((np.vstack([points, rng.random((1, 2))]), centres))
    assert constant_offset(frames) == pytest.approx(offset, abs=0.006)
    assert not constant_offset(frames[:1]).any()
    assert not constant_offset([(rng.random((5, 2)), rng.random((20, 2))) for _ in range(30)]).any()


def test_a_fixation_snaps_into_the_nearest_object_or_is_on_nothing():
    trunks = [(np.ones((200, 9), bool), left, 100) for left in (100, 160)]
    index, point = snapped(np.array([145.0, 200]), trunks, 1000)
    assert (index, point[0], holds(trunks[1], point)) == (1, pytest.approx(164, abs=1.5), True)
    assert snapped(np.array([300.0, 200]), trunks, 1000) is None
    points = [np.array(each) for each in ((104.0, 110), (104.0, 205), (164.0, 200))]
    assert without_repeats(points, lambda point: trunks[int(point[0] > 130)], 1000) == [1, 2]


@pytest.mark.parametrize(
    ("attention", "apples"), [("gaze", 1), ("centre", 1), ("full-frame", 2), ("saliency", 2)]
)
def test_superpixels_find_the_red_apples_in_their_attention_area_and_not_the_sky(attention, apples):
    image = np.random.default_rng(0).normal((40, 120, 60), 6, (544, 960, 3)).astype(np.uint8)
    image[:230, 430:470] = 250, 200, 150
    for x, y in ((500, 280), (100, 400)):
        image[y - 15 : y + 15, x - 15 : x + 15] = 30, 30, 200
    found = segment_by_colour(image, np.array([[480.0, 260]]), GazeSettings(attention=attention))
    red = [each for each in found if holds(each, (500, 280)) or holds(each, (100, 400))]
    assert len(red) == apples
    assert red[0][0].sum() == pytest.approx(900, rel=0.2)
    assert not any(holds(each, (450, 200)) for each in found)


def test_the_papers_measures():
    truth, found = (
        [rle.encode_patch(block(*box), 0, 0, SHAPE) for box in boxes]
        for boxes in (((0, 0, 10, 10), (20, 0, 30, 10)), ((2, 0, 10, 10), (0, 20, 4, 25)))
    )
    assert gaze_measures([(truth, found)]) == pytest.approx(
        {
            "Dice": 160 / 300,
            "Jaccard": 80 / 220,
            "good detection": 0.5,
            "false detection": 0.5,
            "shift": 1,
            "Dice per object": 160 / 180 / 2,
        }
    )


def test_fixations_beside_a_trunk_become_one_object_that_a_person_can_overrule(
    project, sam, view, tmp_path
):
    trunk = max(map(view.trunks.mask, range(len(view.trunks))), key=np.sum)
    x, y = click_point(trunk)
    write_image(tmp_path / "walk" / "row.png", view.image)
    points = np.repeat(
        [(x + 18, y), (600, 460), (x - 15, y + 20)], 40, 0
    )  # the second is on the ground
    rows = (f"{index * 10},{x},{y},row.png\n" for index, (x, y) in enumerate(points))
    (tmp_path / "walk" / "gaze.csv").write_text("t,x,y,image\n" + "".join(rows))
    assert "3 fixations" in vine_seg("gaze", tmp_path / "walk", "--project", project.folder)
    labels = project.read(1)[1]
    wanted = rle.encode_patch(trunk, 0, 0, trunk.shape)
    (index,) = (i for i, each in enumerate(labels.objects) if rle.iou(each.mask, wanted) > 0.3)
    assert labels.objects[index].state == "clicked"
    assert max(rle.area(each.mask) for each in labels.objects) < 0.05 * trunk.size
    assert any(each.state == "proposed" for each in labels.objects)  # never looked at

    project.edit(1, operations.rejected(labels, index))
    vine_seg("gaze", tmp_path / "walk", "--project", project.folder)
    assert len(project.read(1)[1].kept) == len(labels.kept) - 1


@pytest.mark.parametrize("method", ["clicks", "superpixels"])
def test_a_real_recording_goes_from_its_video_to_a_project(data, sam, tmp_path, method):
    vine_seg("gaze", data / "gaze" / "plain_table", "--project", tmp_path, "--method", method)
    with Project.open(tmp_path) as project:
        entries = list(project.entries("proposed"))
        assert len(entries) >= 2
        assert any(project.read(each.id)[1].objects for each in entries)
    (picture,) = map(read_image, (tmp_path / "gaze").glob("*.jpg"))
    assert np.ptp(picture[:120].astype(int), axis=2).max() > 100  # the gaze is near the top
