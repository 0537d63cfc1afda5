"""The untaught labeller, with SAM's real weights."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from support.command import instances, vine_seg
from support.projects import add

from vine_seg_ros.datasets import rle
from vine_seg_ros.datasets.project.history import FrameLabels
from vine_seg_ros.datasets.project.project import Project
from vine_seg_ros.datasets.prompts import NEGATIVE, POSITIVE, click_point
from vine_seg_ros.frames.frame import Frame
from vine_seg_ros.geometry.patches import holds
from vine_seg_ros.labelling import operations
from vine_seg_ros.labelling.dropclick.settings import LabelSettings, WeightSettings
from vine_seg_ros.labelling.loading import load_labeller


@pytest.fixture(scope="module")
def opened(tmp_path_factory, sam, view):
    with Project.open(tmp_path_factory.mktemp("project"), create=True) as project:
        entry = project.entry(project.add(Frame(view.image, "row.png"), "rendered")[0])
        yield project, entry, load_labeller(project, WeightSettings(), LabelSettings())


@pytest.fixture(scope="module")
def trunk(view):
    """The largest trunk's mask, and a click on it."""
    mask = max(map(view.trunks.mask, range(len(view.trunks))), key=np.sum)
    return rle.encode_patch(mask, 0, 0, mask.shape), (*click_point(mask).tolist(), POSITIVE)


def on(labels, mask):
    return [each for each in labels.kept if rle.iou(each.mask, mask) > 0.5]


def test_the_detector_proposes_and_a_click_displaces_its_duplicate(opened, trunk):
    _, entry, labeller = opened
    first = labeller.label(entry, FrameLabels())
    assert [each.state for each in on(first, trunk[0])] == ["proposed"]
    second = labeller.label(entry, operations.with_clicks(first, [trunk[1]]))
    assert [each.state for each in on(second, trunk[0])] == ["clicked"]
    assert len(second.objects) == len(first.objects) > 1
    assert sum(rle.decode(each.mask).astype(int) for each in second.objects).max() == 1
    assert 0 < second.confidence < 1


def test_two_clicks_on_one_object_give_one_object(opened, trunk):
    _, entry, labeller = opened
    x, y, _ = trunk[1]
    clicks = operations.with_clicks(FrameLabels(), [trunk[1], trunk[1], (x, y + 6, POSITIVE)])
    (only,) = labeller.label(entry, clicks, all_clicked=True).objects
    assert (only.clicks, rle.iou(only.mask, trunk[0]) > 0.5) == (2, True)


def test_what_was_rejected_or_corrected_outlasts_relabelling(opened, trunk):
    _, entry, labeller = opened
    labels = labeller.label(entry, FrameLabels())
    index = operations.object_near(labels, trunk[1])
    assert not on(labeller.label(entry, operations.rejected(labels, index)), trunk[0])

    rows, columns = rle.decode(labels.objects[index].mask).nonzero()
    top = columns[200] + 0.5, rows[200] + 0.5
    trimmed = labeller.correct(entry, labels, index, (*top, NEGATIVE))
    assert not holds(operations.patch_of(trimmed.objects[index]), top)
    assert on(labeller.label(entry, trimmed), trunk[0]) == [trimmed.objects[index]]
    grown = labeller.correct(entry, trimmed, index, (*top, POSITIVE))
    assert holds(operations.patch_of(grown.objects[index]), top)


def test_three_hundred_clicks_each_belong_to_an_object(opened):
    _, entry, labeller = opened
    clicks = [(x + 0.5, y + 0.5, POSITIVE) for x in range(9, 640, 32) for y in range(9, 480, 32)]
    labels = labeller.label(entry, operations.with_clicks(FrameLabels(), clicks))
    assert sum(each.clicks for each in labels.objects) == len(clicks) == 300
    assert sum(rle.decode(each.mask).astype(int) for each in labels.objects).max() == 1


@pytest.mark.parametrize("shape", [(48, 64), (1, 1), (3, 2000)])
def test_an_empty_frame_of_any_shape_has_no_proposal_and_takes_a_click(opened, shape):
    project, _, labeller = opened
    entry = project.entry(project.add(Frame(np.full((*shape, 3), 90, np.uint8), "a.png"), "")[0])
    labels = labeller.label(entry, FrameLabels())
    assert replace(labels, confidence=1, maker="") == FrameLabels(state="proposed")
    (only,) = labeller.label(entry, operations.with_clicks(labels, [(0.5, 0.5, POSITIVE)])).objects
    assert rle.area(only.mask) > 0


def test_the_command_takes_a_spreadsheets_clicks_and_does_no_work_twice(
    project, sam, view, trunk, tmp_path
):
    project.add(Frame(view.image, "images/row.png"), "rendered")
    x, y, _ = trunk[1]
    clicks = tmp_path / "clicks.csv"
    clicks.write_text(f"My clicks\n\nY;X;File name\n{y:.0f},2;{x:.0f};row.jpg\n;;\n", "utf-8-sig")
    arguments = "label", "--project", project.folder, "--clicks", clicks, "--all-clicked"
    assert "1 objects in 1 frames" in vine_seg(*arguments)
    assert "No frame was waiting" in vine_seg(*arguments)
    vine_seg("export", "--project", project.folder, "--out", tmp_path / "o", "--include-proposed")
    (only,) = instances(tmp_path / "o")["annotations"]
    assert rle.iou(only["segmentation"], trunk[0]) > 0.5


@pytest.mark.parametrize(
    ("row", "said"),
    [
        ("0.png,40,3", "outside the 40×30 frame"),
        ("9.png,1,1", "no frame"),
        ("0.png,,1", "not a number"),
        ('0.png,"1,200",1', "thousands"),
    ],
)
def test_one_bad_click_is_named_and_none_is_stored(project, tmp_path, row, said):
    add(project, 0)
    (tmp_path / "c.csv").write_text(f"file_name,x,y\n0.png,1,1\n{row}\n")
    error = vine_seg(
        "label", "--project", project.folder, "--clicks", tmp_path / "c.csv", fails=True
    )
    assert "c.csv, line 3" in error
    assert said in error
    assert project.entry(1).revision == 0


def test_offline_the_remedy_is_named_and_a_folder_works(project, sam, tmp_path, monkeypatch):
    add(project, 0)
    folder = shutil.copytree(sam, tmp_path / "sam")
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "empty"))
    assert "fetch-weights" in vine_seg("label", "--project", project.folder, fails=True)
    assert "1 frames" in vine_seg("label", "--project", project.folder, "--weights", folder)
