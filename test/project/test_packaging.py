"""Installed outside the checkout, the package finds its models and its ROS files."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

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


def test_the_rviz_layout_shows_our_topics_without_tf():
    outputs = pytest.importorskip("vine_seg_ros.nodes.outputs")
    displays = yaml.safe_load((ROOT / "config" / "trunks.rviz").read_text())[
        "Visualization Manager"
    ]["Displays"]
    assert {each["Class"] for each in displays} == {"rviz_default_plugins/Image"}
    for display in displays:
        assert (
            outputs.TOPICS[display["Topic"]["Value"].removeprefix("trunk_segmenter/")]
            == "sensor_msgs/msg/Image"
        )
