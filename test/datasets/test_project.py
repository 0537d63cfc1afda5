import os
import resource
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from support import editor
from support.projects import add, block, picture, thing

from vine_seg_ros import VineSegError
from vine_seg_ros.datasets import rle
from vine_seg_ros.datasets.project import history, images
from vine_seg_ros.datasets.project.history import FrameLabels
from vine_seg_ros.datasets.project.project import Project, StaleEditError
from vine_seg_ros.datasets.project.splits import labels_of
from vine_seg_ros.frames.frame import Frame

MASKS = arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=24))


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with Project.open(tmp_path_factory.mktemp("project"), create=True) as project:
        yield project


@given(MASKS)
def test_any_mask_comes_back_exactly(shared, mask):
    frame = add(shared, 0, shape=mask.shape)
    labels = FrameLabels(
        (thing(mask, prompt=((1.5, 2.5, 1),), clicks=1, maker="a test"),), partial=True
    )
    shared.edit(frame, labels)
    with Project.open(shared.folder) as again:
        assert again.read(frame)[1] == labels
    patch, left, top = rle.decode_patch(labels.objects[0].mask)
    assert (patch == mask[top : top + len(patch), left : left + patch.shape[1]]).all()
    assert patch.sum() == mask.sum()


@given(st.text(), st.sampled_from(["", "../", "/", "C:\\", "..\\..\\"]))
def test_no_name_leaves_a_folder(tmp_path_factory, name, start):
    root = tmp_path_factory.getbasetemp()
    path = (root / images.safe_name(start + name, "0.png")).resolve()
    assert path.is_relative_to(root)
    assert path.suffix.lower() == ".png"
    assert not any(part.startswith(".") for part in path.relative_to(root).parts)


def test_frames_are_kept_once_without_loss_and_same_names_stay_apart(project, tmp_path):
    jpeg = cv2.imencode(".jpg", picture(9))[1].tobytes()
    assert [
        add(project, seed, "a.jpg", origin) for seed, origin in ((0, "x"), (1, "y"), (0, "z"))
    ] == [1, 2, 1]
    project.add(Frame(picture(9), "A.JPG", 123_000_000_456, "cam", 7, jpeg), "y")
    with Project.open(shutil.move(project.folder, tmp_path / "moved")) as moved:
        first, second, third = moved.entries()
    assert [first.name, second.name] == ["a.png", "y/a.png"]
    assert third.name.casefold() not in ("a.jpg", "y/a.jpg")
    assert (second.image() == picture(1)).all()
    assert third.path.read_bytes() == jpeg
    assert (third.origin, third.position, third.stamp_ns) == ("y", 7, 123_000_000_456)


def test_undo_and_redo_survive_reopening_and_old_versions_go(project, monkeypatch):
    monkeypatch.setattr(history, "MOST_VERSIONS", 3)
    frame, versions = (
        add(project, 0),
        [FrameLabels((thing(block(0, 0, n, n)),)) for n in range(1, 6)],
    )
    project.edit(frame, versions[0])
    assert project.step(frame, -1)[1] == FrameLabels()
    for each in versions:
        project.edit(frame, each)
    with Project.open(project.folder) as again:
        assert [again.step(frame, by)[1] for by in (-1, -1, -1, 1)] == [
            versions[i] for i in (3, 2, 2, 3)
        ]
        again.edit(frame, versions[0])
        assert not again.can_step(again.entry(frame), 1)
        with again.database.reading() as sql:
            assert sql.execute("SELECT count(*) FROM objects").fetchone()[0] == 3


def test_a_stale_edit_is_refused_even_after_an_undo(project):
    frame = add(project, 0)
    project.edit(frame, FrameLabels(partial=True), revision=0)
    project.step(frame, -1)
    with pytest.raises(StaleEditError):
        project.edit(frame, FrameLabels(state="reviewed"), revision=0)


def test_a_proposal_never_overwrites_a_persons_work(project):
    frame = add(project, 0)
    drawn, rejected, clicked, old, new = (
        thing(block(n, 0, n + 2, 9), state=state, prompt=((n, 1, 1),), clicks=1)
        for n, state in enumerate(("reviewed", "rejected", "clicked", "proposed", "proposed"))
    )
    before = project.entry(frame)
    entry, _ = project.edit(frame, FrameLabels((drawn, rejected, clicked, old), partial=True))
    assert not project.propose(before, FrameLabels((new,)))  # it was edited meanwhile
    assert project.propose(entry, FrameLabels((new,)))
    labels = project.read(frame)[1]
    assert (labels.objects, labels.partial) == ((drawn, rejected, clicked, new), True)
    entry, accepted = project.edit(frame, labels.accepted())
    assert not project.propose(entry, FrameLabels((old,)))
    assert project.read(frame)[1] == accepted


def test_two_hundred_kills_beside_another_editor_lose_no_acknowledged_edit(project):
    frame, other, rng = add(project, 0), add(project, 1), np.random.default_rng(0)
    command = [sys.executable, editor.__file__, project.folder, str(frame)]
    acknowledged = 0
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
    ) as parent:
        for kill in range(200):
            parent.stdin.write(b"\n")
            child = int(parent.stdout.readline())
            acknowledged = int(parent.stdout.readline())  # now it is editing
            time.sleep(rng.uniform(0, 0.015))
            os.kill(child, signal.SIGKILL)
            for line in iter(parent.stdout.readline, b"ended\n"):
                acknowledged = int(line)
            entry, labels = project.read(frame)
            assert entry.revision in (acknowledged, acknowledged + 1)
            assert labels == editor.labels_for(entry.revision)
            project.edit(other, editor.labels_for(kill), revision=kill)
    assert acknowledged >= 200
    with project.database.reading() as sql:
        assert sql.execute("PRAGMA integrity_check").fetchone()[0] == "ok"


def test_a_disk_that_takes_no_more_refuses_the_edit_and_keeps_the_others(project):
    frame, done, limits = add(project, 0), [], resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, limits[1]))
    try:
        with pytest.raises(VineSegError, match="nothing was changed"):
            editor.edit(project.folder, frame, done.append)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert project.read(frame)[1] == editor.labels_for(done[-1])
    editor.edit(project.folder, frame, done.append, most=1)
    assert project.entry(frame).revision == len(done) > 5


def test_frames_leave_room_for_labels(project, monkeypatch):
    monkeypatch.setattr(images, "RESERVE", shutil.disk_usage(project.folder).total)
    with pytest.raises(VineSegError, match="nearly full"):
        add(project, 0)
    assert not list(project.entries())


def test_several_writers_share_a_project_from_its_first_moment(tmp_path):
    def work(seed):
        with Project.open(tmp_path / "new", create=True) as project:
            add(project, 99)
            editor.edit(project.folder, add(project, seed), lambda _: None, most=10)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    with Project.open(tmp_path / "new") as project:
        assert sorted(each.revision for each in project.entries()) == [0, 10, 10, 10, 10]


def test_a_later_format_and_a_foreign_file_are_refused(project, tmp_path):
    with closing(sqlite3.connect(project.folder / "project.sqlite")) as sql:
        sql.execute("PRAGMA user_version = 2")
    with pytest.raises(VineSegError, match="later release"):
        Project.open(project.folder)
    (tmp_path / "project.sqlite").write_text("nonsense" * 100)
    with pytest.raises(VineSegError, match="not a database"):
        Project.open(tmp_path)


def test_validation_frames_are_the_end_of_each_recording_cut_at_a_gap(project):
    for origin, seeds in (("a", [*range(15), *range(60, 65)]), ("b", range(110, 100, -1))):
        for seed in seeds:
            project.edit(add(project, seed, origin=origin), FrameLabels(state="reviewed"))
    frame = add(project, 200, origin="b")
    project.edit(frame, replace(FrameLabels(), state="proposed"))
    held = [each.name for each in labels_of(project, proposed=True).images if each.group == "val"]
    assert held == [f"{seed}.png" for seed in (*range(60, 65), 110, 109)]


def test_a_click_that_has_no_mask_yet_is_not_taught_as_background(project):
    drawn = thing(block(0, 0, 4, 4))
    click = replace(drawn, mask=None, state="clicked", prompt=((9.5, 9.5, 1),), clicks=1)
    project.edit(add(project, 0), FrameLabels((drawn, click), "reviewed"))
    (image,) = labels_of(project).images
    assert (image.objects, image.partial) == ((drawn,), True)


def test_a_project_of_format_1_opens_whole(tmp_path):
    with closing(sqlite3.connect(tmp_path / "project.sqlite")) as sql:
        sql.executescript(Path(__file__).with_name("project_format_1.sql").read_text())
    with Project.open(tmp_path) as project:
        entry, labels = project.read(1)
        assert (entry.name, entry.stamp_ns, project.classes()) == ("a.png", 17, {7: "trunk"})
        assert (labels.state, labels.partial, len(labels.objects)) == ("reviewed", True, 2)
        assert (rle.decode(labels.kept[0].mask) == block(1, 2, 5, 9)).all()
        assert project.step(1, -1)[1].kept[0].prompt == ((2.5, 3.5, 1),)
