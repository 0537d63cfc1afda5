import numpy as np
import pytest

from vine_seg_ros import VineSegError
from vine_seg_ros.core.images import write_image
from vine_seg_ros.recordings.bags.writer import BAG_MESSAGES, write_bag
from vine_seg_ros.recordings.inputs import open_recording
from vine_seg_ros.recordings.recording import frames_of
from vine_seg_ros.recordings.video import write_video

COLOUR = np.random.default_rng(0).integers(0, 256, (8, 12, 3), np.uint8)


def frames(path, topic=None):
    return list(frames_of(open_recording(path, topic)))


def bag(path, **encodings):
    header = BAG_MESSAGES.header(5, "camera")
    with write_bag(path) as write:
        for topic, encoding in encodings.items():
            if encoding in ("jpeg", "h264"):
                message = BAG_MESSAGES.jpeg(header, COLOUR)
                message.format = encoding
            else:
                message = BAG_MESSAGES.image(
                    header, COLOUR if encoding == "rgb8" else COLOUR[..., 0], encoding
                )
            write("/" + topic.replace("_", "/"), 9, message)
    return path


def test_the_only_colour_camera_is_chosen(tmp_path):
    (frame,) = frames(
        bag(
            tmp_path / "bag", depth="16UC1", infrared="mono8", front="rgb8", front_compressed="jpeg"
        )
    )
    assert (frame.image == COLOUR).all()
    assert (frame.name, frame.stamp_ns) == ("bag_000000.jpg", 5)


def test_several_colour_cameras_are_listed(tmp_path):
    path = bag(tmp_path / "bag", left="rgb8", right="jpeg")
    for topic in (None, "/middle"):
        with pytest.raises(VineSegError, match="--topic: /left, /right"):
            frames(path, topic)
    assert len(frames(path, "right")) == 1


def test_no_frame_is_never_success(tmp_path):
    with pytest.raises(VineSegError, match="h264"):
        frames(bag(tmp_path / "bag", front="h264"))


def test_a_bare_storage_file_opens(row_bag):
    assert len(frames(next(row_bag.glob("*.db3")))) == 8


def test_a_real_ros1_bag_opens(data):
    (frame,) = frames(data / "ros1_bag" / "aruco_marker.bag")
    assert frame.image.std() > 10


def test_a_bad_image_in_a_folder_is_skipped_with_its_reason(tmp_path, caplog):
    write_image(tmp_path / "row" / "b.png", COLOUR)
    (tmp_path / "a.jpg").write_bytes(b"\xff\xd8 cut")
    assert [each.name for each in frames(tmp_path)] == ["row/b.png"]
    assert "a.jpg: the JPEG is cut short" in caplog.text


def test_a_video_keeps_its_frames_and_rate_through_a_change_of_size(tmp_path):
    with write_video(tmp_path / "row.mp4", 12) as append:
        for level, shape in ((50, (47, 63)), (200, (96, 128))):
            append(np.full((*shape, 3), level, np.uint8))
    assert open_recording(tmp_path / "row.mp4").rate == 12
    assert [np.median(each.image) for each in frames(tmp_path / "row.mp4")] == pytest.approx(
        [50, 200], abs=6
    )


@pytest.mark.parametrize("name", ["a.mp4", "a.jpg", "a.bag", "a.mcap", "a.db3", "a.txt"])
def test_a_file_that_is_not_what_its_name_says_is_named(tmp_path, name):
    (tmp_path / name).write_text("nonsense")
    with pytest.raises(VineSegError, match=name):
        frames(tmp_path / name)
