import os
import subprocess
import sys
from pathlib import Path

import pytest
from support import bags
from support.fuzzing import TARGETS
from support.projects import picture

from vine_seg_ros import VineSegError
from vine_seg_ros.core.images import write_image
from vine_seg_ros.datasets.formats.reading import CLASS_IDS, read_labels
from vine_seg_ros.perception.runtimes.model_folder import ModelFolder, shipped_model
from vine_seg_ros.perception.runtimes.probe import Probe


@pytest.mark.parametrize("target", TARGETS)
def test_damaged_input_ends_in_a_result_or_a_message(target):
    command = [sys.executable, "-m", "support.fuzzing", target, os.environ.get("FUZZ_CASES", "300")]
    done = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[1])
    assert (done.returncode, " 0 findings" in done.stdout) == (0, True), (
        done.stdout + done.stderr[-2000:]
    )


DEEP = "[" * 3000
BOMB = "a0: &a0 [x, x, x]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(30)
)


@pytest.mark.parametrize(
    "text",
    [
        DEEP,
        f"names: [trunk]\nval: {'a' * 5000}",
        f"{BOMB}names: [*a30]",
        f"{BOMB}names: [trunk]\nval: *a30",
        "names: ['']",
        "names: {0: }",
        "names:",
    ],
    ids=["deep", "long", "bomb in names", "bomb in val", "nameless", "empty name", "no names"],
)
def test_findings_in_labels_are_messages(tmp_path, text):
    write_image(tmp_path / "images" / "train" / "a.png", picture(0))
    (tmp_path / "labels" / "train").mkdir(parents=True)
    (tmp_path / "labels" / "train" / "a.txt").write_text("0 0.5 0.5 0.2 0.2")
    (tmp_path / CLASS_IDS).write_text("0: trunk")
    (tmp_path / "data.yaml").write_text(text)
    with pytest.raises(VineSegError, match=tmp_path.name):
        read_labels(tmp_path)


def test_a_bag_with_bottomless_metadata_still_reads(tmp_path):
    (bags.ros2(tmp_path / "bag", range(2)) / "metadata.yaml").write_text(DEEP)
    assert bags.read(tmp_path / "bag") == [0, 1]


def test_a_bottomless_manifest_and_a_garbled_probe_are_messages(tmp_path):
    (tmp_path / "manifest.json").write_text(DEEP)
    with pytest.raises(VineSegError, match="damaged"):
        ModelFolder.open(tmp_path)
    whole = (shipped_model() / "segmenter.probe.npz").read_bytes()
    entry = whole.index(b"PK\x01\x02")  # after it come the version needed, and the compression
    for place in (entry + 6, entry + 10, 70):
        (tmp_path / "probe.npz").write_bytes(whole[:place] + b"\xff" + whole[place + 1 :])
        with pytest.raises(VineSegError, match="damaged"):
            Probe.read(tmp_path / "probe.npz")
