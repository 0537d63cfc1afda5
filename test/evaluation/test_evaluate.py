"""Scores by class and folder, on boxes whose right scores can be counted by hand."""

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from support.command import vine_seg

from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.core.images import read_image, write_image
from vine_seg_ros.datasets.formats.coco import read_coco, write_coco
from vine_seg_ros.datasets.labels import LabelledImage, LabelledObject, LabelSet, Thresholds
from vine_seg_ros.evaluation.class_scores import FolderScores
from vine_seg_ros.evaluation.evaluate import evaluate, evaluate_by_class
from vine_seg_ros.evaluation.mistake_sheets import MISSED, PREDICTED, write_sheets
from vine_seg_ros.evaluation.settings import EvaluateSettings

TRUNK, POST = 1, 2
SHAPE = (100, 400)


def box(left, category=TRUNK, score=1.0, width=20, crowd=False):
    return LabelledObject((left, 10, left + width, 90), category, score, crowd=crowd)


def labels(images, names=("trunk", "post"), **rest):
    images = tuple(LabelledImage(name, SHAPE, tuple(boxes)) for name, boxes in images.items())
    return LabelSet(images, dict(enumerate(names, 1)), **rest)


TRUE = labels(
    {
        "east/a.png": [box(0), box(50, width=30), box(100, POST), box(200, width=100, crowd=True)],
        "west/a.png": [box(0)],
        "yard/a.png": [box(0, POST)],
    }
)
FOUND = labels(
    {
        "east/a.png": [
            box(0, score=0.9),
            box(100, score=0.8),  # on the post
            box(220, score=0.7),  # in the crowd
            box(350, score=0.6),  # on nothing
            box(50, score=0.1, width=30),  # right, but under the threshold
        ],
        "west/a.png": [box(0, score=0.95)],
        "yard/a.png": [],
    },
    ["Trunk"],
    thresholds=Thresholds(0.01, 0.4),
)
EAST_AP50 = (51 + 50 * 2 / 4) / 101  # precision 1 up to half the recall, and 2/4 from there


def trunks(found, true=TRUE, **settings):
    return evaluate_by_class(found, true, EvaluateSettings(**settings)).classes["trunk"]


@pytest.fixture
def files(tmp_path):
    """The images lie in a folder that is named like the true labels' file."""
    for name, each in (("found", FOUND), ("sites", TRUE)):
        with write_coco(tmp_path / f"{name}.json", each.categories, "", each.thresholds) as writer:
            for image in each.images:
                writer.add(image)
                write_image(tmp_path / "sites" / image.name, np.full((*SHAPE, 3), 90, np.uint8))
    return tmp_path / "found.json", tmp_path / "sites.json"


def test_each_folder_has_its_own_row():
    report = evaluate_by_class(FOUND, TRUE)
    assert report.overall == evaluate(FOUND, TRUE)
    assert (report.confidence, report.confidence_source) == (0.4, "model")
    assert report.not_predicted == {"post": 2}
    assert report.classes["trunk"].folders == {
        "east": FolderScores(
            pytest.approx(EAST_AP50), 1 / 2, 1 / 3, 1 / 4, objects=2, kept=4, found=1, false=2
        ),
        "west": FolderScores(pytest.approx(1), 1, 1, 0, objects=1, kept=1, found=1, false=0),
        "yard": FolderScores(None, None, None, None, objects=0, kept=0, found=0, false=0),
    }


def test_the_total_weighs_objects_alike_and_the_mean_folders():
    scores = trunks(FOUND)
    total, mean = scores.total, scores.mean
    assert (total.recall, total.precision, total.on_other_class) == (2 / 3, 2 / 4, 1 / 5)
    assert (mean.ap50, mean.recall, mean.precision, mean.on_other_class) == pytest.approx(
        ((EAST_AP50 + 1) / 2, 3 / 4, 2 / 3, 1 / 8)
    )


def test_another_threshold_moves_recall_but_not_ap():
    assert trunks(FOUND, confidence=0.1).total.recall == 1
    nothing = trunks(FOUND, confidence=1.0).total
    assert (nothing.recall, nothing.precision) == (0, None)
    assert nothing.ap50 == trunks(FOUND).total.ap50


def test_without_a_recorded_threshold_every_box_counts():
    report = evaluate_by_class(replace(FOUND, thresholds=None), TRUE)
    assert (report.confidence_source, report.classes["trunk"].total.kept) == ("none", 6)


def test_predictions_that_were_cut_above_the_threshold_get_a_warning(caplog):
    evaluate_by_class(FOUND, TRUE)
    assert not caplog.text
    evaluate_by_class(replace(FOUND, thresholds=Thresholds(0.6, 0.4)), TRUE)
    assert "made with --confidence 0.6" in caplog.text


def test_a_loose_box_matches_at_a_lower_iou_and_a_second_box_is_false():
    found, true = labels({"a": [box(10), box(10)]}), labels({"a": [box(0)]})  # an IoU of 1/3
    assert trunks(found, true).total.found == 0
    loose = trunks(found, true, match_iou=0.3).folders["."]
    assert (loose.found, loose.false, loose.ap50) == (1, 1, 0)


@pytest.mark.parametrize(
    ("true", "on_post"),
    [
        ([box(100, POST, width=200)], True),  # inside it, at a small IoU
        ([box(100, POST, width=8)], True),  # mostly outside it, at an IoU of 0.4
        ([box(115, POST)], False),  # only touches it
        ([box(100, POST), box(100)], False),  # a vine that is tied to its post
        ([box(100, POST), box(90, width=50, crowd=True)], False),
        ([box(100, POST, crowd=True)], False),
    ],
)
def test_when_a_trunk_box_lies_on_a_post(true, on_post):
    scores = trunks(labels({"a": [box(100)]}), labels({"a": [box(0), *true]}), match_iou=0.3)
    assert scores.total.on_other_class == on_post


def test_a_class_is_scored_if_it_is_listed_and_named_if_only_one_side_has_it():
    report = evaluate_by_class(labels({"east/a.png": []}, ["post", "trunk", "person"]), TRUE)
    assert report.classes["post"].total.recall == 0
    assert (report.not_predicted, report.not_labelled) == ({}, ("person",))


def test_the_worst_mistakes_come_first():
    scores = trunks(FOUND)
    assert [(each.score, each.lies_on) for each in scores.false_boxes] == [(0.8, "post"), (0.6, "")]
    largest, *others = trunks(FOUND, confidence=1.0).misses
    assert (largest.box, largest.nearest.score, len(others)) == ((50, 10, 80, 90), 0.1, 2)


def test_the_command_prints_the_table_and_draws_the_mistakes(files, tmp_path):
    printed = vine_seg("evaluate", *files, "--out", tmp_path / "sheets")
    lines = [" ".join(line.split()) for line in printed.splitlines()]
    assert lines[:3] == ["images 3", "true_objects 6", "predicted_objects 6"]
    assert "from a score of 0.4 (the model's threshold)" in printed
    assert "trunk east 2 4 1 2 0.752 0.500 0.333 0.250" in lines
    assert "trunk (mean) - - - - 0.876 0.750 0.667 0.125" in lines
    assert "post: not predicted; its 2 objects" in printed

    def shows(kind, colour):
        tiles = read_image(tmp_path / "sheets" / f"trunk_{kind}.jpg")[80:].astype(int)
        return (np.abs(tiles - colour).max(axis=2) < 60).sum() > 200

    assert shows("missed", MISSED)
    assert shows("false", PREDICTED)
    assert not shows("false", MISSED)


def test_the_json_has_the_same_rows_and_needs_no_training_packages(files, tmp_path):
    script = (
        "import sys; sys.modules.update(torch=None, matplotlib=None)\n"
        "from vine_seg_ros.cli.main import main; main()"
    )
    flags = ["--json", "--confidence", "0.85", "--match-iou", "0.3", "--out", tmp_path / "sheets"]
    printed = subprocess.check_output([sys.executable, "-c", script, "evaluate", *files, *flags])
    result = json.loads(printed)
    assert result.items() >= evaluate(FOUND, TRUE).items()
    assert (result["confidence_source"], result["match_iou"]) == ("given", 0.3)
    assert result["classes"]["trunk"]["folders"]["east"]["precision"] == 1


def test_sheets_replace_only_older_sheets(files, tmp_path):
    true, out = read_coco(files[1]), tmp_path / "sheets"
    assert len(write_sheets(out, {"a/b": trunks(FOUND, true)})) == 2
    with pytest.raises(VineSegError, match=r"east/a\.png cannot be drawn"):
        write_sheets(out, {"trunk": trunks(FOUND, TRUE)})
    assert len(list(out.glob("*.jpg"))) == 2
    assert write_sheets(out, {"trunk": trunks(true, true)}) == list(out.glob("*.jpg")) == []
    with pytest.raises(VineSegError, match="would be lost"):
        write_sheets(tmp_path, {"trunk": trunks(FOUND, true)})


def test_boxes_without_area_or_beyond_the_image_are_drawn(files, tmp_path):
    found = labels({"east/a.png": [box(30, width=0), box(1e12), box(-1e12, width=3e12)]})
    scores = trunks(found, read_coco(files[1]))
    assert len(scores.false_boxes) == 3
    assert all(each.is_file() for each in write_sheets(tmp_path / "sheets", {"trunk": scores}))


@pytest.mark.parametrize("recorded", ["7", "NaN", '"high"', "null"])
def test_a_damaged_threshold_is_refused(files, recorded):
    files[0].write_text(files[0].read_text().replace(": 0.4}", f": {recorded}}}"))
    with pytest.raises(VineSegError, match="is not a COCO file"):
        read_coco(files[0])
