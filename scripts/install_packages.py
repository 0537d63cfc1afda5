"""Installs groups of Python packages at pinned versions, for scripts/setup.

A group is `robot` (what segmenting needs), an extra of setup.py, or a file in requirements/.
Unlike a plain `pip install`, this leaves alone what the machine brings: its OpenCV and onnxruntime,
and on a Jetson also its numpy and torch. It runs before anything else is installed, so it uses only
the standard library.
"""

import importlib.metadata
import importlib.util
import platform
import re
import subprocess
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import NamedTemporaryFile

from vine_seg_ros.core.machine.jetson import jetpack_version

REQUIREMENTS = Path(__file__).parents[1] / "requirements"
# Several distributions provide each of these modules, and pip would put ours over another.
MODULES = {"opencv-python-headless": "cv2", "onnxruntime": "onnxruntime"}


@dataclass(frozen=True)
class Machine:
    """What decides which packages an environment gets."""

    architecture: str
    system_numpy: bool = False  # the environment sees the system's packages, which need numpy 1
    jetpack: int | None = None
    provided: frozenset[str] = frozenset()  # keys of MODULES whose module comes from elsewhere
    versions: Mapping[str, str] = field(default_factory=dict)  # of the installed distributions


@dataclass(frozen=True)
class Plan:
    """What to ask of pip, as lines of requirements files."""

    requirements: list[str]
    constraints: list[str]
    without_dependencies: list[str]


def this_machine() -> Machine:
    """The machine as the running environment sees it."""
    found = {name_of(each.name or ""): each for each in [*importlib.metadata.distributions()][::-1]}
    ours = {
        name
        for name, each in found.items()
        if Path(str(each.locate_file(""))).is_relative_to(sys.prefix)
    }
    return Machine(
        platform.machine(),
        "include-system-site-packages = true" in Path(sys.prefix, "pyvenv.cfg").read_text(),
        jetpack_version(),
        frozenset(
            name for name in MODULES.keys() - ours if importlib.util.find_spec(MODULES[name])
        ),
        {name: each.version for name, each in found.items()},
    )


def plan(machine: Machine, groups: Iterable[str]) -> Plan:
    """The packages of these groups, less those that the machine brings."""
    pins, kept = _pins(machine), _kept_versions(machine)
    wanted = [line for group in groups for line in _requirements(group, machine)]
    wanted = [line for line in wanted if name_of(line) not in {*machine.provided, *kept}]
    if "torch" in kept and "torchvision" in map(name_of, wanted):
        sys.exit(
            f"This Jetson has torch {kept['torch']} and no torchvision, and PyPI's would replace "
            "that torch. Install the torchvision that was built for it, or uninstall torch."
        )
    pins |= {name: [f"{name}=={version}"] for name, version in kept.items()}
    without_dependencies = []
    if machine.jetpack and "onnxruntime" in map(name_of, wanted):
        # It runs on numpy 1.21.5 alone, but asks for 1.21.6, and pip would replace JetPack 6's.
        wanted = [line for line in wanted if name_of(line) != "onnxruntime"]
        without_dependencies = pins["onnxruntime"]
    return Plan(wanted, [line for lines in pins.values() for line in lines], without_dependencies)


def name_of(requirement: str) -> str:
    """The normalised name of the distribution in a requirement."""
    return re.sub(r"[-_.]+", "-", re.split(r"[^\w.-]", requirement)[0]).lower()


def read_requirements(name: str) -> list[str]:
    """The lines of a file in requirements/, without comments."""
    lines = (REQUIREMENTS / f"{name}.txt").read_text().splitlines()
    return list(filter(None, (line.partition("#")[0].strip() for line in lines)))


def _requirements(group: str, machine: Machine) -> list[str]:
    if (REQUIREMENTS / f"{group}.txt").exists():
        return read_requirements(group)
    declared = importlib.metadata.requires("vine_seg_ros") or []
    if group != "robot":
        marker = f'; extra == "{group}"'
        return [line.removesuffix(marker) for line in declared if line.endswith(marker)]
    lines = [line for line in declared if "extra ==" not in line] + _requirements("cpu", machine)
    if machine.jetpack:
        lines.append("cuda-bindings")
    elif machine.architecture == "x86_64":
        lines += _requirements("openvino", machine)
    return lines


def _pins(machine: Machine) -> dict[str, list[str]]:
    """The constraints by distribution. A later file's pin replaces an earlier file's."""
    files = ["pins", "pins-system-numpy" if machine.system_numpy else "pins-own-numpy"]
    if machine.jetpack:
        files += ["pins-jetson", f"pins-jetpack{machine.jetpack}"]
    pins = {}
    for lines in map(read_requirements, files):
        for name in map(name_of, lines):
            pins[name] = [line for line in lines if name_of(line) == name]
    return pins


def _kept_versions(machine: Machine) -> dict[str, str]:
    """The installed packages that must stay at their version: on a Jetson, those built for it."""
    names = ["torch", "torchvision"]
    if machine.versions.get("numpy", "").startswith("1."):  # numpy 2 breaks the system's OpenCV
        names.append("numpy")
    present = [name for name in names if machine.jetpack and name in machine.versions]
    return {name: machine.versions[name] for name in present}


def main() -> None:
    """Install the groups that argv names."""
    machine = this_machine()
    steps = plan(machine, sys.argv[1:])
    with NamedTemporaryFile("w", suffix=".txt") as constraints:
        print(*steps.constraints, sep="\n", file=constraints, flush=True)
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--constraint", constraints.name]
        if machine.jetpack:  # or pip reports the dependencies that onnxruntime does without
            pip.append("--no-warn-conflicts")
        for options, lines in ((), steps.requirements), (["--no-deps"], steps.without_dependencies):
            if lines and (status := subprocess.call([*pip, *options, *lines])):
                sys.exit(status)


if __name__ == "__main__":
    main()
