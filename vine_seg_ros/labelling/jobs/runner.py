"""Long work on a project in the background, with progress, cancel and resume."""

import logging
import secrets
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Literal

from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.core.progress import Progress
from vine_seg_ros.datasets.project.project import Project
from vine_seg_ros.labelling.jobs.worker_process import WorkerProcess

log = logging.getLogger(__name__)
Task = Callable[[Project, Progress], str]  # it must pickle, and returns a summary


@dataclass(frozen=True)
class Status:
    """Of the running job, or of the last one."""

    job: str = ""
    state: Literal["idle", "running", "done", "cancelled", "failed"] = "idle"
    done: int = 0
    total: int = 0
    remark: str = ""
    error: str = ""


class Jobs:
    """One at a time, each in a helper process.

    A task keeps its own progress in the project, so starting it again resumes it. This class only
    remembers, under the name of its `owner`, which task was running.
    """

    def __init__(self, project: Project, owner: str, spare_cores: int = 0) -> None:
        self.status = Status()
        self._project, self._note, self._spare_cores = project, f"job of {owner}", spare_cores
        self._lock = threading.Lock()
        self._helper: WorkerProcess | None = None
        self._thread: threading.Thread | None = None
        self._closing = False

    def interrupted(self) -> str | None:
        """The name of the task that was running when the owner last ended."""
        name: str | None = self._project.note(self._note)
        return name

    def start(self, name: str, task: Task) -> str:
        """Returns the job's id at once."""
        with self._lock:
            if self._helper:
                raise VineSegError(f"{self.status.job} is still running; wait for it, or cancel it")
            self._project.keep_note(self._note, name)
            self._helper = WorkerProcess(self._spare_cores)
            self.status = Status(f"{name}-{secrets.token_hex(3)}", "running", remark="starting")
            self._thread = threading.Thread(target=self._run, args=(self._helper, task), name=name)
            self._thread.start()
            return self.status.job

    def cancel(self) -> str:
        """Returns the id of the job, once it has stopped. What it had finished stays."""
        with self._lock:
            if not (helper := self._helper):
                raise VineSegError("no job is running")
            self.status = replace(self.status, state="cancelled", remark="")
            job, thread = self.status.job, self._thread
        helper.close()
        if thread:
            thread.join()
        return job

    def close(self) -> None:
        """Stop the job, so that the owner's next start finds it interrupted."""
        self._closing = True
        with suppress(VineSegError):
            self.cancel()

    def _run(self, helper: WorkerProcess, task: Task) -> None:
        try:
            summary, failure = (
                helper.call(partial(_in, self._project.folder, task), self._report),
                "",
            )
        except VineSegError as error:
            summary, failure = "", str(error)
        if self.status.state == "running":
            helper.close()
        if not self._closing:
            with suppress(VineSegError):  # on a full disk, the job is resumed once too often
                self._project.keep_note(self._note, None)
        with self._lock:
            if self.status.state == "running":
                state: Literal["failed", "done"] = "failed" if failure else "done"
                self.status = replace(self.status, state=state, remark=summary, error=failure)
                log.log(logging.ERROR if failure else logging.INFO, "%s", failure or summary)
            self._helper = None

    def _report(self, done: int, total: int | None, remark: str) -> None:
        with self._lock:
            if self.status.state == "running":
                self.status = replace(self.status, done=done, total=total or 0, remark=remark)


def _in(folder: Path, task: Task, progress: Progress) -> str:
    with Project.open(folder) as project:
        return task(project, progress)
