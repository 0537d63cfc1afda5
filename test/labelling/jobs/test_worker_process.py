import os
import signal
from contextlib import closing

from vine_seg_ros.labelling.jobs.worker_process import WorkerProcess


def test_ctrl_c_while_a_worker_starts_leaves_it_to_its_parent():
    with closing(WorkerProcess()) as worker:
        os.kill(worker._process.pid, signal.SIGINT)
        assert worker.call(callable)
