import importlib.util

import pytest

if not importlib.util.find_spec("rclpy"):
    collect_ignore_glob = ["test_*.py"]


@pytest.fixture
def robot():
    from support.robot import Robot

    with Robot() as robot:
        yield robot
