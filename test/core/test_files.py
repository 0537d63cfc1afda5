import pytest

from vine_seg_ros.core.files import replacing
from vine_seg_ros.core.images import find_files


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(tmp_path):
    def interrupted():
        with replacing(tmp_path / "kept") as scratch:
            scratch.write_text("half")
            raise KeyboardInterrupt

    (tmp_path / "kept").write_text("whole")
    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("kept", "whole")]


def test_files_come_in_natural_order_whatever_their_case_and_without_hidden_ones(tmp_path):
    for name in ("10.JPG", "9.png", "._9.png", "notes.txt"):
        (tmp_path / name).touch()
    assert [path.name for path in find_files(tmp_path)] == ["9.png", "10.JPG"]
