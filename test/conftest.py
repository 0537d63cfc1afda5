import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from support.exports import exports, ultralytics  # noqa: F401
from support.gpu import fake_gpu  # noqa: F401

from vine_seg_ros import Pipeline
from vine_seg_ros.datasets.project.project import Project
from vine_seg_ros.labelling.dropclick.weights import fetch_weights
from vine_seg_ros.recordings.bags.render_row import render_row
from vine_seg_ros.simulation.renderer import render
from vine_seg_ros.simulation.settings import RenderSettings
from vine_seg_ros.simulation.viewpoints import robot_camera
from vine_seg_ros.simulation.vineyard import Vineyard

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=60,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# Also under a bare `pytest` or `colcon test`, ROS stays on this machine.
if os.environ.get("ROS_DISTRO") == "humble":
    os.environ["ROS_LOCALHOST_ONLY"] = "1"
os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
os.environ["ROS_DOMAIN_ID"] = str(60 + os.getpid() % 40)


@pytest.fixture(scope="session")
def data():
    """The real photos and labels, which are not part of the repository."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip(f"{folder} is absent")
    return folder


@pytest.fixture(scope="session")
def pipeline():
    return Pipeline.load()


@pytest.fixture(scope="session")
def view():
    """A rendered frame with its truth, from a vineyard that no model was trained on."""
    return render(Vineyard(1), robot_camera((480, 640), 0.4))


@pytest.fixture(scope="session")
def row_bag(tmp_path_factory):
    path = tmp_path_factory.mktemp("bags") / "row"
    render_row(path, RenderSettings(seed=1, frames=8, width=320, height=240))
    return path


@pytest.fixture
def project(tmp_path):
    with Project.open(tmp_path / "project", create=True) as opened:
        yield opened


@pytest.fixture(scope="session")
def sam():
    """The folder of SAM 2.1 tiny, which is downloaded once."""
    pytest.importorskip("transformers")
    return fetch_weights("tiny")
