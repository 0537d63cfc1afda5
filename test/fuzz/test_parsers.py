import os
import subprocess
import sys
from pathlib import Path

import pytest
from support.fuzzing import TARGETS


@pytest.mark.parametrize("target", TARGETS)
def test_damaged_input_ends_in_a_result_or_a_message(target):
    command = [sys.executable, "-m", "support.fuzzing", target, os.environ.get("FUZZ_CASES", "300")]
    done = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[1])
    assert (done.returncode, " 0 findings" in done.stdout) == (0, True), (
        done.stdout + done.stderr[-2000:]
    )
