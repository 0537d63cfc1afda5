"""The session that the page and the node share, with a stand-in for the model."""

import threading
from dataclasses import replace
from types import SimpleNamespace

import pytest
from support.projects import SHAPE, add, block, thing

from vine_seg_ros import VineSegError
from vine_seg_ros.datasets.labels import masked
from vine_seg_ros.datasets.project.history import FrameLabels
from vine_seg_ros.datasets.project.project import StaleEditError
from vine_seg_ros.geometry.patches import disc
from vine_seg_ros.labelling.editing.prefetcher import Prefetcher
from vine_seg_ros.labelling.editing.session import EditingSession
from vine_seg_ros.labelling.editing.tools import Edit
from vine_seg_ros.labelling.operations import painted

CLICK, BOX = Edit("add", [(5, 5)]), Edit("box", [(12, 9), (2, 3)])


class FakeLabeller:
    """Draws discs. It raises `error` if there is one, and waits while `go` is clear."""

    def __init__(self):
        self.error, self.asked, self.go = None, threading.Event(), threading.Event()
        self.calls = 0
        self.go.set()

    def _infer(self):
        self.calls += 1
        self.asked.set()
        assert self.go.wait(30)
        if self.error:
            raise self.error

    def label(self, entry, labels):
        self._infer()
        objects = (
            o if o.mask else replace(o, category=1, **masked(disc(o.box[:2], 2, SHAPE), SHAPE))
            for o in labels.objects
        )
        drawn = replace(labels, objects=tuple(objects))
        return drawn.accepted() if labels.state == "reviewed" else replace(drawn, state="proposed")

    def correct(self, entry, labels, index, click):
        self._infer()
        return painted(labels, index, disc(click[:2], 1, SHAPE), False, SHAPE)


@pytest.fixture
def model():
    return FakeLabeller()


@pytest.fixture
def session(project, model):
    project.class_id("trunk")
    project.edit(add(project, 0), FrameLabels((thing(block(30, 5, 34, 25)),), "proposed"))
    opened = EditingSession(project, lambda: model)
    yield opened
    opened.close()


def drawn(project):
    return [bool(each.mask) for each in project.read(1)[1].kept]


@pytest.mark.parametrize("edit", [CLICK, BOX])
def test_a_click_is_stored_before_a_slow_model_and_is_one_step_of_undo(session, model, edit):
    before = session.project.read(1)[1]
    model.go.clear()
    pending = session.submit(1, edit)
    assert drawn(session.project) == [True, False]
    model.go.set()
    after = pending.result()
    assert (after.selected, after.entry.state, after.model_error) == (1, "proposed", "")
    assert model.calls == 1
    assert session.submit(1, Edit("undo")).result().labels == before
    assert session.submit(1, Edit("redo")).result().labels == after.labels


@pytest.mark.parametrize("reviewed", [False, True])
@pytest.mark.parametrize("error", [VineSegError("no weights"), RuntimeError("no memory")])
def test_a_click_outlasts_a_failing_model_and_is_drawn_later(session, model, error, reviewed):
    if reviewed:
        session.store(1, Edit("accept"))
    model.error = error
    result = session.submit(1, CLICK).result()
    assert str(error) in result.model_error
    assert result.entry.state == ("reviewed" if reviewed else "waiting")
    assert session.submit(1, Edit("brush", [(20, 20)])).result().selected == 2
    assert drawn(session.project) == [True, False, True]
    model.error = None
    assert not session.draw(1).result().model_error
    assert drawn(session.project) == [True, True, True]


@pytest.mark.parametrize("first", [CLICK, Edit("grow", [(28, 10)])])
def test_a_click_that_arrives_while_the_model_runs_loses_neither_edit(session, model, first):
    before = session.project.read(1)[1].objects
    model.go.clear()
    pending = [session.submit(1, first)]
    assert model.asked.wait(30)
    pending.append(session.submit(1, Edit("add", [(15, 15)])))
    model.go.set()
    *_, last = (each.result() for each in pending)
    assert drawn(session.project) == [True] * (3 if first is CLICK else 2)
    assert (last.labels.objects[0] == before[0]) == (first is CLICK)


def test_a_click_that_is_sent_again_is_made_once_and_a_stale_one_is_refused(session, model):
    edit = replace(CLICK, id="a", revision=1)
    model.error = VineSegError("no weights")
    session.submit(1, edit).result()
    model.error = None
    first, again = (session.submit(1, edit).result() for _ in range(2))
    assert (again, drawn(session.project)) == (first, [True, True])
    with pytest.raises(StaleEditError):
        session.submit(1, replace(BOX, id="b", revision=1))
    assert session.project.entry(1) == first.entry


def test_a_model_that_crashes_while_loading_does_not_block_clicks(session):
    def crash():
        raise RuntimeError("no memory")

    prefetcher = Prefetcher(session.project, SimpleNamespace(get=crash), crash)
    result = EditingSession(session.project, prefetcher.get_labeller).submit(1, CLICK).result(30)
    assert (prefetcher.state, result.model_error) == ("unavailable", "RuntimeError: no memory")
