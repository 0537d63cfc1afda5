import os
import signal
from contextlib import closing

from vine_seg_ros.labelling.jobs.worker_process import WorkerProcess


def test_ctrl_c_while_a_helper_starts_leaves_it_to_its_parent():
    with closing(WorkerProcess()) as helper:
        os.kill(helper._process.pid, signal.SIGINT)
        assert helper.call(callable)
