from pathlib import Path

import pytest
import yaml

LAYOUTS = sorted((Path(__file__).parents[2] / "config").glob("*.rviz"))
VISIBLE, FLOATING = 1, 2  # the flags that follow a dock's name in Qt's saved state


@pytest.mark.parametrize("path", LAYOUTS, ids=lambda path: path.name)
def test_each_image_is_docked_and_no_dock_is_hidden(path):
    layout = yaml.safe_load(path.read_text())
    window = layout["Window Geometry"]
    assert (window["Hide Left Dock"], window["Hide Right Dock"]) == (False, False)
    state = bytes.fromhex(window["QMainWindow State"])
    displays = layout["Visualization Manager"]["Displays"]
    images = {
        each["Name"]: each["Enabled"] for each in displays if each["Class"].endswith("/Image")
    }
    assert any(images.values())
    for name, enabled in images.items():
        flags = state.partition(name.encode("utf-16-be"))[2][0]
        assert flags & (VISIBLE | FLOATING) == (VISIBLE if enabled else 0)
