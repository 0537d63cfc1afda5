"""The copies of the pipeline that `segment` runs on a long recording."""

import threading
from pathlib import Path

import cv2
import pytest

from vine_seg_ros import VineSegError
from vine_seg_ros.batch import pipeline_pool
from vine_seg_ros.batch.inference import FrameItem, WorkItem, run_inference
from vine_seg_ros.batch.pipeline_pool import PipelinePool
from vine_seg_ros.frames.frame import Frame
from vine_seg_ros.perception.settings import DetectionSettings, ModelSettings


@pytest.fixture
def pool():
    return PipelinePool(ModelSettings(threads=2), DetectionSettings(), None)


@pytest.fixture
def items(view):
    return [
        FrameItem(WorkItem(Path()), Frame(view.image[:64, :64], "", index=n)) for n in range(20)
    ]


def test_two_threads_never_share_a_pipeline_and_opencv_is_left_as_it_was(pool):
    before = cv2.getNumThreads()
    with pool.loading_in_background(), pool.borrowed() as one, pool.borrowed() as other:
        assert one is not other
    assert cv2.getNumThreads() == before


def test_no_frame_waits_for_a_later_pipeline_and_none_is_lost_if_it_fails(
    pool, items, monkeypatch, caplog
):
    all_done, waited = threading.Event(), []

    def slow_failure(*_):
        waited.append(all_done.wait(60))
        raise VineSegError("out of memory")

    monkeypatch.setattr(pipeline_pool, "Pipeline", slow_failure)
    done = []
    for item in run_inference(items, pool):
        done.append(item.frame.index)
        if len(done) == len(items):
            all_done.set()
    assert (done, waited) == (list(range(20)), [True])
    assert "fewer threads, since one could not load the model: out of memory" in caplog.text
