"""Installed outside the checkout, the package finds its models and its ROS files."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from vine_seg_ros.messages.results import TOPICS

ROOT = Path(__file__).parents[2]


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("tool", ["pip", "colcon"])
def test_an_installation_is_whole(tmp_path, tool):
    source, prefix = tmp_path / "src" / "vine_seg_ros", tmp_path / "install"
    shutil.copytree(
        ROOT,
        source,
        symlinks=True,
        ignore=shutil.ignore_patterns(".*", "*.egg-info", "build", "install", "log", "out"),
    )
    if tool == "pip":
        run(
            sys.executable,
            "-m",
            "pip",
            "install",
            "--no-deps",
            "--ignore-installed",
            "--prefix",
            prefix,
            source,
        )
    else:
        pytest.importorskip("colcon_core")
        run(sys.executable, "-m", "colcon", "build", "--merge-install", cwd=tmp_path)
    shutil.rmtree(source)

    site = next(prefix.glob("**/*-packages/vine_seg_ros")).parent
    code = "import vine_seg_ros as v; print(v.Pipeline.load().segmenter.graph.path)"
    environment = {
        **os.environ,
        "PYTHONPATH": os.pathsep.join([str(site), os.environ.get("PYTHONPATH", "")]),
    }
    assert run(sys.executable, "-c", code, cwd=tmp_path, env=environment).startswith(str(prefix))
    assert "segment" in run(prefix / "bin" / "vine-seg", "--help", cwd=tmp_path, env=environment)
    assert os.access(prefix / "lib" / "vine_seg_ros" / "trunk_segmenter", os.X_OK)
    for path in (
        "ament_index/resource_index/packages/vine_seg_ros",
        "vine_seg_ros/launch/segment.launch.py",
        "vine_seg_ros/config/trunks.rviz",
    ):
        assert (prefix / "share" / path).is_file()


def test_the_rviz_layout_shows_our_topics_with_displays_of_their_types():
    layout = yaml.safe_load((ROOT / "config" / "trunks.rviz").read_text())
    shown = {
        each["Topic"]["Value"].removeprefix("trunk_segmenter/"): each["Class"].split("/")[1]
        for each in layout["Visualization Manager"]["Displays"]
        if "Topic" in each
    }
    assert shown.keys() >= {"overlay", "markers", "target/points"}
    assert shown == {topic: TOPICS[topic].rpartition("/")[2] for topic in shown}
