"""When launch gives its processes the Fast DDS profile."""

import os
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

pytest.importorskip("launch_ros")

from launch.actions import IncludeLaunchDescription

from launch import LaunchDescription, LaunchService

FILE = Path(__file__).parents[2] / "launch" / "large_images.launch.py"
PROFILE = "FASTRTPS_DEFAULT_PROFILES_FILE"


@pytest.mark.parametrize(
    ("variables", "file", "mebibytes", "expected"),
    [
        ({}, "notes.xml", 4096, "fastdds_large_images.xml"),
        ({PROFILE: "mine.xml"}, "notes.xml", 4096, "mine.xml"),
        ({"FASTDDS_DEFAULT_PROFILES_FILE": "mine.xml"}, "notes.xml", 4096, ""),
        ({"FASTDDS_BUILTIN_TRANSPORTS": "UDPv4"}, "notes.xml", 4096, ""),
        ({}, "DEFAULT_FASTRTPS_PROFILES.xml", 4096, ""),
        ({}, "notes.xml", 64, ""),
    ],
)
def test_the_profile_gives_way_to_the_users_own_and_to_a_small_dev_shm(
    monkeypatch, tmp_path, variables, file, mebibytes, expected
):
    others = {name: text for name, text in os.environ.items() if not name.startswith("FAST")}
    monkeypatch.setattr(os, "environ", others | variables)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=mebibytes * 2**20))
    monkeypatch.chdir(tmp_path)
    Path(file).touch()
    service = LaunchService()
    service.include_launch_description(LaunchDescription([IncludeLaunchDescription(str(FILE))]))
    assert service.run() == 0
    assert Path(os.environ.get(PROFILE, "")).name == expected
