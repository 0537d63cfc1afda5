"""Every documented install resolves on the machines that users have. Nothing is installed."""

import importlib.metadata
import re
import runpy
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from vine_seg_ros.core.errors import how_to_install
from vine_seg_ros.core.machine import jetson

ROOT = Path(__file__).parents[2]
installer = runpy.run_path(ROOT / "scripts" / "install_packages.py")
Machine, plan, name_of = installer["Machine"], installer["plan"], installer["name_of"]

OPENCV = "opencv-python-headless"
EXTRAS = importlib.metadata.metadata("vine_seg_ros").get_all("Provides-Extra")
FLAGS = re.findall(r"\[--(\w+)\]", (ROOT / "scripts" / "setup").read_text())
SETUP_EXTRAS = [flag for flag in FLAGS if flag in EXTRAS]
JETPACK_6 = Machine("aarch64", True, 6, frozenset({OPENCV}), {"numpy": "1.21.5"})
JETPACK_7 = Machine("aarch64", True, 7, frozenset({OPENCV}), {"numpy": "1.26.4"})
HUMBLE = Machine("x86_64", True, None, frozenset({OPENCV}), {"numpy": "1.21.5"})


def resolve(folder, python, architecture, requirements, constraints=(), options=()):
    """The versions by name. uv, unlike pip, evaluates markers for the target machine."""
    if not shutil.which("uv"):
        pytest.skip("scripts/setup --dev installs uv")
    (folder / "constraints.txt").write_text("\n".join(constraints))
    command = (
        "uv pip compile - --quiet --system-certs --no-python-downloads --no-annotate --no-header "
        "--constraint constraints.txt --only-binary :all: --no-binary empy "
        f"--python-version {python} --python-platform {architecture}-manylinux_2_35"
    )
    done = subprocess.run(
        [*command.split(), *options],
        input="\n".join(requirements),
        cwd=folder,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    return dict(line.split("==") for line in done.stdout.split())


def after_setup(folder, python, machine, groups):
    """What scripts/setup would leave in the environment."""
    steps = plan(machine, ["robot", *groups])
    target = folder, python, machine.architecture
    return {
        **resolve(*target, steps.requirements, steps.constraints),
        **resolve(*target, steps.without_dependencies, options=["--no-deps"]),
    }


@pytest.mark.parametrize("groups", [[], ["label"], SETUP_EXTRAS, ["dev"]], ids=" ".join)
@pytest.mark.parametrize(
    ("python", "machine", "cuda"), [("3.10", JETPACK_6, "12."), ("3.12", JETPACK_7, "13.")]
)
def test_a_jetson_keeps_its_numpy_opencv_and_cuda_and_gets_a_cpu_runtime(
    tmp_path, python, machine, cuda, groups
):
    versions = after_setup(tmp_path, python, machine, groups)
    assert versions["numpy"] == machine.versions["numpy"]
    assert versions["cuda-bindings"].startswith(cuda)
    assert "onnxruntime" in versions
    assert not [name for name in versions if name.startswith(("opencv", "tensorrt"))]
    if machine is JETPACK_6:
        assert not [name for name in versions if name.startswith("nvidia-")]


def test_a_jetson_keeps_the_onnxruntime_and_torch_that_were_built_for_it():
    built = {"numpy": "1.26.1", "torch": "2.5.0a0+nv24.8", "torchvision": "0.20.0"}
    machine = replace(JETPACK_6, provided=frozenset({OPENCV, "onnxruntime"}), versions=built)
    steps = plan(machine, ["robot", *SETUP_EXTRAS, "dev"])
    asked = set(map(name_of, steps.requirements + steps.without_dependencies))
    assert "transformers" in asked
    assert asked.isdisjoint({"onnxruntime", *built})
    held = [line for line in steps.constraints if name_of(line) in built]
    assert sorted(held) == [f"{name}=={version}" for name, version in built.items()]


@pytest.mark.parametrize("group", ["label", "dev"])
def test_the_labeller_does_not_settle_for_ubuntu_22_04s_pillow(group):
    asked = map(Requirement, plan(JETPACK_6, [group]).requirements)
    assert [each for each in asked if each.name == "pillow" and "9.0.1" not in each.specifier]


def test_a_jetsons_torch_without_its_torchvision_is_explained():
    machine = replace(JETPACK_6, versions={"torch": "2.5.0a0+nv24.8"})
    assert plan(machine, ["robot"]).requirements
    with pytest.raises(SystemExit, match="torchvision that was built for it"):
        plan(machine, ["label"])


def test_a_numpy_2_that_pip_has_put_on_a_jetson_is_taken_back():
    steps = plan(replace(JETPACK_6, versions={"numpy": "2.2.6"}), ["robot"])
    assert "numpy<2" in steps.constraints
    assert "numpy" in map(name_of, steps.requirements)


@pytest.mark.parametrize("python", ["3.10", "3.12"])
@pytest.mark.parametrize(
    ("machine", "groups", "numpy", "opencv"),
    [
        pytest.param(Machine("x86_64"), ["ros-wheels"], "2", "5", id="without ROS"),
        pytest.param(HUMBLE, [], "1", "", id="beside ROS"),
        pytest.param(Machine("x86_64", True), ["ros-wheels"], "1", "4", id="without OpenCV"),
    ],
)
def test_setup_resolves_with_every_flag(tmp_path, python, machine, groups, numpy, opencv):
    versions = after_setup(tmp_path, python, machine, [*groups, *SETUP_EXTRAS, "dev"])
    assert (versions["numpy"][0], versions.get(OPENCV, "")[:1]) == (numpy, opencv)


@pytest.mark.parametrize("architecture", ["x86_64", "aarch64"])
def test_the_peers_and_the_extras_for_pip_resolve_on_python_3_10(tmp_path, architecture):
    peers = installer["read_requirements"]("peers")
    assert "ultralytics" in resolve(tmp_path, "3.10", architecture, peers, options=["--no-deps"])
    extras = [line.split("; extra ==")[0] for line in importlib.metadata.requires("vine_seg_ros")]
    assert "transformers" in resolve(tmp_path, "3.10", architecture, extras)


def test_the_docs_name_only_installs_that_are_resolved_here():
    text = "".join(page.read_text() for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")))
    extras = ",".join(re.findall(r'pip install "\.\[(.*?)\]"', text)).split(",")
    flags = "".join(re.findall(r"scripts/setup((?: --\w+)+)", text)).split(" --")[1:]
    assert "cpu" in extras
    assert set(extras) <= set(EXTRAS)
    assert "label" in flags
    assert set(flags) <= set(FLAGS)


@pytest.mark.parametrize(
    ("line", "release", "jetpack"),
    [
        ("# R36 (release), REVISION: 4.3, GCID: 38968081, BOARD: generic", "36.4.3", 6),
        ("# R38 (release), REVISION: 2.0, GCID: 41844464, BOARD: generic", "38.2.0", 7),
        (None, "", None),
    ],
)
def test_jetpack_is_recognised(monkeypatch, tmp_path, line, release, jetpack):
    monkeypatch.setattr(jetson, "RELEASE_FILE", tmp_path / "release")
    if line:
        jetson.RELEASE_FILE.write_text(line)
    assert (jetson.l4t_release(), jetson.jetpack_version()) == (release, jetpack)


@pytest.mark.parametrize("sign", ["ros_prefix", "nv_tegra_release", "ROS_DISTRO", None])
def test_errors_advise_pip_only_where_it_does_no_harm(monkeypatch, tmp_path, sign):
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    monkeypatch.setattr(jetson, "RELEASE_FILE", tmp_path / "nv_tegra_release")
    monkeypatch.setenv("ROS_DISTRO", "humble" if sign == "ROS_DISTRO" else "")
    (tmp_path / str(sign)).touch()
    advice = [how_to_install(extras).split("run: ")[1] for extras in ("cpu", "label,train")]
    assert advice == (
        ["scripts/setup && . scripts/env", "scripts/setup --label --train && . scripts/env"]
        if sign
        else ['pip install ".[cpu]"', 'pip install ".[label,train]"']
    )


def test_setup_has_a_flag_for_every_extra_that_an_error_can_name():
    assert set(EXTRAS) - set(SETUP_EXTRAS) == {"cpu", "test"}
