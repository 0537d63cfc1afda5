import threading
import time
from contextlib import nullcontext

import pytest

from vine_seg_ros import VineSegError
from vine_seg_ros.core.progress import silent
from vine_seg_ros.labelling.jobs import runner
from vine_seg_ros.labelling.jobs.runner import JobRunner, run_job


class ThreadWorker:
    """Stands in for a worker process, which takes a second to start. The node's tests use one."""

    hangs = False

    def __init__(self, spare_cores):
        self._closed = threading.Event()

    def call(self, function, progress):
        if self.hangs:
            self._closed.wait()
            raise VineSegError("ended")
        return function(progress)

    def close(self):
        self._closed.set()


class Recorded:
    def __init__(self, name, problem=""):
        self.name, self.problem, self.calls = name, problem, []

    def check(self, project, download):
        self.calls.append("check and download" if download else "check")
        if self.problem:
            raise VineSegError(self.problem)

    def run(self, project, progress):
        self.calls.append("run")
        return "summary"


@pytest.fixture(autouse=True)
def _threads_for_processes(monkeypatch):
    monkeypatch.setattr(runner, "WorkerProcess", ThreadWorker)


def finished(jobs):
    while jobs.status.state == "running":
        time.sleep(0.01)
    return jobs.status


def test_a_job_is_checked_first_and_only_a_command_downloads(project):
    job, jobs = Recorded("teach"), JobRunner(project, "the page")
    assert run_job(project, job, nullcontext(silent)) == "summary"
    assert jobs.start(job).startswith("teach-")
    assert finished(jobs).remark == "summary"
    assert job.calls == ["check and download", "run", "check", "run"]
    with pytest.raises(VineSegError, match="no weights"):
        jobs.start(Recorded("label", "no weights"))


def test_an_interrupted_job_is_resumed_once_and_by_its_owner(project, monkeypatch):
    teach, label = Recorded("teach"), Recorded("label")
    with monkeypatch.context() as patch:
        patch.setattr(ThreadWorker, "hangs", True)
        jobs = JobRunner(project, "the node")
        jobs.start(label)
        jobs.close()
    for owner, state in (("the page", "idle"), ("the node", "done"), ("the node", "idle")):
        jobs = JobRunner(project, owner)
        jobs.resume([teach, label])
        assert finished(jobs).state == state
    assert (teach.calls, label.calls.count("run")) == ([], 1)


@pytest.mark.parametrize(("name", "said"), [("export", "start it again"), ("teach", "no weights")])
def test_a_job_that_cannot_resume_says_why(project, caplog, name, said):
    project.keep_note("job of the page", name)
    jobs = JobRunner(project, "the page")
    jobs.resume([Recorded("teach", "no weights")])
    assert (jobs.status.state, said in caplog.text) == ("idle", True)
