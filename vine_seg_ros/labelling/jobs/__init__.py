"""Long work on a project: teaching, labelling and exporting.

To add a job, write a class like those in `definitions`. `runner` then runs it for a command
(`run_job`), or in the background for the page and the node (`JobRunner`).
"""

__all__ = ["definitions", "runner", "worker_process"]
