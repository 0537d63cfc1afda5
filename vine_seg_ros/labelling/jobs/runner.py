"""Runs jobs: in the foreground for a command, and in the background for the page and the node.

Either way a job is checked and then run. It keeps its own progress in the project, so starting it
again resumes it, whoever started it first.
"""

import logging
import secrets
import threading
from collections.abc import Iterable
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Literal

from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.core.progress import Progress
from vine_seg_ros.datasets.project.project import Project
from vine_seg_ros.labelling.jobs.definitions import Job
from vine_seg_ros.labelling.jobs.worker_process import WorkerProcess

log = logging.getLogger(__name__)


def run_job(project: Project, job: Job, progress_bar: AbstractContextManager[Progress]) -> str:
    """Run a job in this process, and return its summary. Missing weights are downloaded first."""
    job.check(project, download=True)
    with progress_bar as progress:
        return job.run(project, progress)


@dataclass(frozen=True)
class JobStatus:
    """The status of the running job, or of the last one. The page and the node show each field."""

    job: str = ""  # its id, such as teach-3fa2c1
    state: Literal["idle", "running", "done", "cancelled", "failed"] = "idle"
    done: int = 0
    total: int = 0
    remark: str = ""  # what it is doing, or once it is done its summary
    error: str = ""


class JobRunner:
    """Runs one job at a time, each in a worker process of its own.

    The running job's name is stored in the project under `owner`, so that the page and the node
    each resume only their own job after a restart.
    """

    def __init__(self, project: Project, owner: str, spare_cores: int = 0) -> None:
        self.status = JobStatus()
        self._project, self._note, self._spare_cores = project, f"job of {owner}", spare_cores
        self._lock = threading.Lock()
        self._worker: WorkerProcess | None = None
        self._thread: threading.Thread | None = None
        self._closing = False

    def start(self, job: Job) -> str:
        """Start a job and return its id at once, or raise why it cannot run. Nothing downloads."""
        job.check(self._project, download=False)
        with self._lock:
            if self._worker:
                raise VineSegError(f"{self.status.job} is still running; wait for it, or cancel it")
            self._project.keep_note(self._note, job.name)
            self._worker = worker = WorkerProcess(self._spare_cores)
            job_id = f"{job.name}-{secrets.token_hex(3)}"
            self.status = JobStatus(job_id, "running", remark="starting")
            self._thread = threading.Thread(target=self._run, args=(worker, job), name=job.name)
            self._thread.start()
            return job_id

    def resume(self, jobs: Iterable[Job]) -> None:
        """Start the one of `jobs` that was running when the owner last ended, or log why not."""
        if not (name := self._project.note(self._note)):
            return
        try:
            if job := next((each for each in jobs if each.name == name), None):
                log.info("Resuming as %s", self.start(job))
            else:
                log.warning("The last %s was interrupted; start it again", name)
                self._project.keep_note(self._note, None)
        except VineSegError as error:
            log.warning("The unfinished job cannot resume: %s", error)

    def cancel(self) -> str:
        """Stop the job, and return its id once it has stopped. What it had finished stays."""
        with self._lock:
            if not (worker := self._worker):
                raise VineSegError("no job is running")
            self.status = replace(self.status, state="cancelled", remark="")
            job_id, thread = self.status.job, self._thread
        worker.close()
        if thread:
            thread.join()
        return job_id

    def close(self) -> None:
        """Stop the job, but leave its name in the project for the next `resume`."""
        self._closing = True
        with suppress(VineSegError):
            self.cancel()

    def _run(self, worker: WorkerProcess, job: Job) -> None:
        summary = failure = ""
        try:
            summary = worker.call(partial(_run_in_worker, self._project.folder, job), self._report)
        except VineSegError as error:
            failure = str(error)
        if self.status.state == "running":
            worker.close()
        if not self._closing:
            with suppress(VineSegError):  # on a full disk, the job is resumed once too often
                self._project.keep_note(self._note, None)
        with self._lock:
            if self.status.state == "running":
                state: Literal["failed", "done"] = "failed" if failure else "done"
                self.status = replace(self.status, state=state, remark=summary, error=failure)
                log.log(logging.ERROR if failure else logging.INFO, "%s", failure or summary)
            self._worker = None

    def _report(self, done: int, total: int | None, remark: str) -> None:
        with self._lock:
            if self.status.state == "running":
                self.status = replace(self.status, done=done, total=total or 0, remark=remark)


def _run_in_worker(folder: Path, job: Job, progress: Progress) -> str:
    with Project.open(folder) as project:
        return job.run(project, progress)
