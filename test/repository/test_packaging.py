"""Installed outside the checkout, the package finds its models and its ROS files."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from vine_seg_ros.core.errors import how_to_install
from vine_seg_ros.core.images import write_image
from vine_seg_ros.messages.results import TOPICS

ROOT = Path(__file__).parents[2]


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def copy_of_checkout(folder):
    left_out = shutil.ignore_patterns(".*", "*.egg-info", "build", "install", "log", "out")
    return shutil.copytree(ROOT, folder, symlinks=True, ignore=left_out)


def assert_ros2_finds_our_files(prefix):
    """`ros2 launch` and `ros2 run` search with os.walk, and want one match for a name."""

    def matches(folder, name):
        walk = os.walk(prefix / folder / "vine_seg_ros")
        return [Path(root, name) for root, _, files in walk if name in files]

    assert (prefix / "share/ament_index/resource_index/packages/vine_seg_ros").is_file()
    for path in (ROOT / "package.xml", *ROOT.glob("launch/*.launch.py"), *ROOT.glob("config/*")):
        installed = prefix / "share" / "vine_seg_ros" / path.relative_to(ROOT)
        assert matches("share", path.name) == [installed]
        assert installed.is_file()
    for path in ROOT.glob("scripts/nodes/*"):
        assert [os.access(each, os.X_OK) for each in matches("lib", path.name)] == [True]


def install(way, source, prefix):
    pip = [sys.executable, "-m", "pip"]
    into = [*pip, "install", "--no-deps", "--ignore-installed", "--prefix", prefix]
    if way == "wheel":
        run(*pip, "wheel", "--no-deps", "--wheel-dir", prefix.parent, source)
        run(*into, *prefix.parent.glob("*.whl"))
    elif way == "git":
        author = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
        for words in (["init"], ["add", "."], [*author, "commit", "--message", "all"]):
            run("git", *words, cwd=source)
        run(*into, f"git+{source.as_uri()}")
    else:
        pytest.importorskip("colcon_core")
        flags = ["--merge-install", *way.split()[1:]]
        run(sys.executable, "-m", "colcon", "build", *flags, cwd=prefix.parent)


@pytest.mark.parametrize("way", ["wheel", "git", "colcon", "colcon --symlink-install"])
def test_an_installation_is_whole_and_segments(tmp_path, way, view):
    source, prefix = copy_of_checkout(tmp_path / "src" / "vine_seg_ros"), tmp_path / "install"
    install(way, source, prefix)
    if "symlink" in way:
        places = [tmp_path / "build" / "vine_seg_ros"]  # as colcon's hook puts it on the path
    else:
        shutil.rmtree(source)
        places = list(prefix.glob("**/*-packages"))
    path = os.pathsep.join([*map(str, places), os.environ.get("PYTHONPATH", "")])
    outside = {"cwd": tmp_path, "env": {**os.environ, "PYTHONPATH": path}}

    code = "from importlib.resources import files; print(files('vine_seg_ros'))"
    package = Path(run(sys.executable, "-c", code, **outside).strip())
    assert package.is_relative_to(tmp_path)
    assert (package / "web" / "static" / "index.html").is_file()
    write_image(tmp_path / "row.png", view.image)
    printed = run(prefix / "bin" / "vine-seg", "segment", "row.png", "--out", "found", **outside)
    assert int(printed.split()[0]) >= 3
    assert_ros2_finds_our_files(prefix)


def test_ros2_finds_our_files_in_the_environment_that_setup_made():
    if not Path(sys.prefix, "ros_prefix").exists():
        pytest.skip("scripts/setup did not make this environment")
    assert_ros2_finds_our_files(Path(sys.prefix))


def test_setup_replaces_linked_folders_and_stale_links_without_touching_the_checkout(tmp_path):
    source, prefix = copy_of_checkout(tmp_path / "a checkout"), tmp_path / "a venv"
    before = sorted(source.rglob("*"))
    share = prefix / "share" / "vine_seg_ros"
    for link, target in {
        share / "launch": "launch",
        share / "config": "config",
        share / "removed.launch.py": "launch/removed.launch.py",
        prefix / "lib" / "vine_seg_ros": "scripts/nodes",
    }.items():
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(source / target)
    for _ in range(2):
        run(source / "scripts" / "link-ros-files", prefix)
        assert_ros2_finds_our_files(prefix)
    assert not (share / "removed.launch.py").is_symlink()
    assert sorted(source.rglob("*")) == before


@pytest.mark.parametrize(
    ("module", "command", "extra"),
    [
        ("cv2", "segment {bag} --out out", "cpu"),
        ("distributed", "segment {bag} --out out --cluster tcp://127.0.0.1:1", "cluster"),
        ("torch", "train detector labels --out out", "train"),
        ("torch", "adapt --project vines --out out", "train"),
        ("uvicorn", "serve --project vines", "label"),
    ],
)
def test_a_missing_extra_gives_the_command_that_installs_it(
    tmp_path, row_bag, module, command, extra
):
    code = f"import sys; sys.modules['{module}'] = None; from vine_seg_ros.cli import main"
    words = [sys.executable, "-c", f"{code}; main.main()", *command.format(bag=row_bag).split()]
    done = subprocess.run(words, capture_output=True, text=True, cwd=tmp_path)
    assert done.stderr.strip().endswith(how_to_install(extra)), done.stderr


def test_the_rviz_layout_shows_our_topics_with_displays_of_their_types():
    layout = yaml.safe_load((ROOT / "config" / "trunks.rviz").read_text())
    shown = {
        each["Topic"]["Value"].removeprefix("trunk_segmenter/"): each["Class"].split("/")[1]
        for each in layout["Visualization Manager"]["Displays"]
        if "Topic" in each
    }
    assert shown.keys() >= {"overlay", "markers", "target/points"}
    assert shown == {topic: TOPICS[topic].rpartition("/")[2] for topic in shown}
