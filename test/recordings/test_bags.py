import json
import shutil
import struct
from contextlib import closing, suppress
from functools import partial

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mcap.writer import Writer as McapWriter
from support import bags
from support.bags import SECOND, read
from support.command import instances, vine_seg

from vine_seg_ros import VineSegError
from vine_seg_ros.core.pixels import decode_compressed_depth, decode_depth, metres
from vine_seg_ros.datasets import rle
from vine_seg_ros.messages.reading import stamp_of
from vine_seg_ros.recordings.bags.bag import Bag
from vine_seg_ros.recordings.bags.storage.records import zstd
from vine_seg_ros.recordings.bags.types import result_types

MAKERS = {
    "a.db3": bags.db3,
    "a.mcap": bags.mcap,
    "zstd.mcap": partial(bags.mcap, compression="ZSTD"),
    "lz4.mcap": partial(bags.mcap, compression="LZ4"),
    "a.bag": bags.ros1,
    "bz2.bag": partial(bags.ros1, compression="BZ2"),
    "lz4.bag": partial(bags.ros1, compression="LZ4"),
}


@pytest.mark.parametrize("name", MAKERS)
def test_a_bare_file_opens_without_a_warning_wherever_it_lies(tmp_path, name, caplog):
    made = MAKERS[name](tmp_path / name, range(20))
    (odd := tmp_path / "row #2? 100%").mkdir()
    assert read(made) == read(shutil.copy(made, odd) and odd) == list(range(20))
    assert not caplog.text


@pytest.mark.parametrize("storage", ["SQLITE3", "MCAP"])
@pytest.mark.parametrize("compression", ["NONE", "FILE", "MESSAGE"])
def test_a_read_only_bag_opens_with_or_without_metadata_and_is_not_changed(
    tmp_path, storage, compression
):
    bag = bags.ros2(tmp_path / "bag", range(9), storage, compression)
    assert read(bag) == read(bag / "metadata.yaml") == list(range(9))
    (bag / "metadata.yaml").unlink()
    bag.chmod(0o555)
    before = {path: path.read_bytes() for path in bag.iterdir()}, bag.stat().st_mtime_ns
    assert read(bag) == list(range(9))
    assert ({path: path.read_bytes() for path in bag.iterdir()}, bag.stat().st_mtime_ns) == before


@pytest.mark.parametrize("name", ["a.db3", "a.mcap", "a.bag"])
def test_twelve_parts_are_one_timeline_even_if_they_overlap(tmp_path, name):
    for part in range(12):
        MAKERS[name](tmp_path / f"{(part * 5) % 12}_{name}", [2 * part, 2 * part + 3])
    assert read(tmp_path) == [0, *range(2, 24), 25]


@pytest.mark.parametrize("name", ["a.db3", "a.mcap", "a.bag"])
@pytest.mark.parametrize("share", [0.03, 0.31, 0.8])
@pytest.mark.parametrize("zeros", [0, 50_000])
def test_a_cut_off_file_gives_every_whole_frame(tmp_path, name, share, zeros, caplog):
    path = MAKERS[name](tmp_path / name, range(800))  # enough for a tree of three levels
    data = path.read_bytes()
    kept = data[: int(len(data) * share) // 4096 * 4096]
    path.write_bytes(kept + bytes(zeros))
    whole = [index for index in range(800) if bags.pixels(index).tobytes() in kept]
    assert read(path) == whole
    assert "cut off" in caplog.text
    assert "bytes are lost" in caplog.text


@pytest.mark.parametrize("name", ["zstd.mcap", "lz4.mcap", "bz2.bag", "lz4.bag"])
def test_a_cut_off_compressed_file_gives_its_whole_chunks(tmp_path, name):
    path = MAKERS[name](tmp_path / name, range(100))
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    indices = read(path)
    assert indices == list(range(len(indices)))
    assert 44 <= len(indices) <= 53


def test_a_file_cut_off_while_it_was_compressed_is_salvaged(tmp_path):
    packed = zstd.compress(bags.mcap(tmp_path / "a", range(400)).read_bytes())
    (tmp_path / "a.mcap.zstd").write_bytes(packed[: len(packed) // 2])
    assert read(tmp_path)[:100] == list(range(100))


def test_frames_that_are_only_in_the_write_ahead_log_are_read(tmp_path):
    (bag := tmp_path / "bag").mkdir()
    with closing(bags.humble(tmp_path / "a.db3", range(30), "WAL")):
        for name in ("a.db3", "a.db3-wal"):
            shutil.copy(tmp_path / name, bag)
    assert read(bag) == list(range(30))


def test_a_damaged_chunk_costs_only_its_own_frames(tmp_path, caplog):
    path = bags.mcap(tmp_path / "a.mcap", range(50))
    path.write_bytes(path.read_bytes().replace(bags.pixels(22).tobytes()[:64], bytes(64)))
    assert read(path) == [*range(20), *range(25, 50)]
    assert "damaged chunks" in caplog.text


def test_a_missing_part_is_counted(tmp_path, caplog):
    bag = bags.ros2(tmp_path / "bag", range(10))
    next(bag.glob("*.db3")).unlink()
    bags.db3(bag / "bag_1.db3", range(3))
    assert read(bag) == [0, 1, 2]
    assert "4 of the 10 messages in metadata.yaml are lost" in caplog.text


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    return folder, {
        name: make(folder / name, range(6)).read_bytes() for name, make in MAKERS.items()
    }


@given(st.sampled_from(sorted(MAKERS)), st.floats(0.05, 1), st.integers(0, 2**32))
def test_any_damage_gives_frames_or_a_message(samples, name, share, seed):
    folder, whole = samples
    data, rng = bytearray(whole[name][: int(len(whole[name]) * share)]), np.random.default_rng(seed)
    for at in rng.integers(0, len(data), 20):
        data[at] = rng.choice([0, 255, rng.integers(256)])
    (folder / name).write_bytes(data)
    with suppress(VineSegError):
        assert sum(1 for _ in Bag(folder / name).messages(["/image"])) <= 12


def test_a_video_topic_is_refused_by_its_codec(tmp_path):
    with (tmp_path / "a.mcap").open("wb") as stream:
        writer = McapWriter(stream)
        writer.start("ros2")
        kind = writer.register_schema(
            "ffmpeg_image_transport_msgs/msg/FFMPEGPacket", "ros2msg", b""
        )
        writer.add_message(writer.register_channel("/cam", "cdr", kind), 1, b"\0\1\0\0libx264", 1)
        writer.finish()
    assert "/cam is h264 video" in vine_seg(
        "segment", tmp_path, "--out", tmp_path / "o", fails=True
    )


def test_depth_is_metres_in_every_form():
    png = cv2.imencode(".png", np.array([[4041, 0]], np.uint16))[1].tobytes()
    packed = np.frombuffer(struct.pack("<iff", 0, 10100.0, -1009.0) + png, np.uint8)
    forms = [
        (decode_compressed_depth(packed, "32FC1; compressedDepth"), 2.0),
        (decode_compressed_depth(packed, "16UC1; compressedDepth png"), 4.041),
        (decode_depth(np.array([1500, 0], ">u2").view("u1"), "16UC1", 1, 2, 4, True), 1.5),
        (decode_depth(np.array([1.5, np.inf, 9], "<f4").view("u1"), "32FC1", 1, 2, 12), 1.5),
    ]
    for depth, expected in forms:
        np.testing.assert_allclose(metres(depth), [[expected, np.nan]], rtol=1e-6)


def test_info_lists_depth_calibration_transforms_and_unknown_topics(row_bag, tmp_path):
    text = vine_seg("info", row_bag)
    for fact in ("depth, 320x240, 16UC1", "focal length", "odom > base_link"):
        assert fact in text
    path = bags.db3(tmp_path / "a.db3", range(40))
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    facts = json.loads(vine_seg("info", path, "--json"))
    assert facts["frames"] == len(read(path)) > 10
    assert "cut off" in facts["damage"][0]
    assert [each["holds"] for each in facts["topics"] if each["name"] == "/pruner"] == ["skipped"]


def test_info_reads_a_real_ros1_bag(data):
    facts = json.loads(vine_seg("info", data / "ros1_bag" / "aruco_marker.bag", "--json"))
    assert (facts["frames"], facts["damage"]) == (1, [])
    assert any("focal length" in each["holds"] for each in facts["topics"])


def test_the_result_bag_has_the_nodes_topics_with_the_source_stamps(row_bag, tmp_path):
    for _ in range(2):  # the second run replaces the first
        vine_seg("segment", row_bag, "--out", tmp_path, "--bag")
    coco, bag, types = instances(tmp_path), Bag(tmp_path / "bag"), result_types()
    masks, detections, overlays = (
        [types.deserialize_cdr(m.cdr, m.type) for m in bag.messages([f"/trunk_segmenter/{topic}"])]
        for topic in ("mask", "detections", "overlay")
    )
    for messages in (masks, detections, overlays):
        assert [stamp_of(each) for each in messages] == [i["stamp_ns"] for i in coco["images"]]
    assert sum(len(each.detections) for each in detections) == len(coco["annotations"]) > 0
    first = masks[0].data.view("<u2").reshape(240, 320) == 1
    assert (first == rle.decode(coco["annotations"][0]["segmentation"])).all()
    assert bag.seconds == pytest.approx(7 / 15, abs=1 / SECOND * 10)
