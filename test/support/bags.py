"""Bags as different recorders write them. Frame i is stamped i + 1 seconds."""

import sqlite3
from contextlib import closing

import numpy as np
from mcap.writer import CompressionType
from mcap.writer import Writer as McapWriter
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

from vine_seg_ros.messages.reading import RAW
from vine_seg_ros.recordings.bags.types import standard_types
from vine_seg_ros.recordings.bags.writer import BAG_MESSAGES
from vine_seg_ros.recordings.inputs import open_recording
from vine_seg_ros.recordings.recording import frames_of

SECOND = 10**9


def pixels(index):
    return np.random.default_rng(index).integers(1, 256, (24, 32, 3), np.uint8)


def cdr(index):
    header = BAG_MESSAGES.header((index + 1) * SECOND, "camera")
    message = BAG_MESSAGES.image(header, pixels(index), "bgr8")
    return bytes(standard_types().serialize_cdr(message, RAW))


def read(path, topic=None):
    """The indices of the frames, each of which must have its exact pixels."""
    frames = list(frames_of(open_recording(path, topic)))
    indices = [frame.stamp_ns // SECOND - 1 for frame in frames]
    assert all((frame.image == pixels(i)).all() for frame, i in zip(frames, indices, strict=True))
    return indices


def ros2(path, indices, storage="SQLITE3", compression="NONE"):
    writer = rosbag2.Writer(path, version=9, storage_plugin=rosbag2.StoragePlugin[storage])
    writer.set_compression(rosbag2.CompressionMode[compression], rosbag2.CompressionFormat.ZSTD)
    with writer:
        connection = writer.add_connection("/image", RAW, typestore=standard_types())
        for index in indices:
            writer.write(connection, (index + 1) * SECOND, cdr(index))
    return path


def mcap(path, indices, compression="NONE", chunk_size=10_000):
    """By the format's own library, with a topic whose definition does not parse."""
    with path.open("wb") as stream:
        writer = McapWriter(stream, chunk_size, CompressionType[compression])
        writer.start("ros2")
        image = writer.register_channel(
            "/image", "cdr", writer.register_schema(RAW, "ros2msg", b"")
        )
        schema = writer.register_schema("acme/msg/Pruner", "ros2msg", b"?!")
        custom = writer.register_channel("/pruner", "cdr", schema)
        for index in indices:
            writer.add_message(image, (index + 1) * SECOND, cdr(index), 0)
            writer.add_message(custom, (index + 1) * SECOND, b"\0\1\0\0\7", 0)
        writer.finish()
    return path


def humble(path, indices, journal="DELETE"):
    """Humble's tables, without definitions. The caller closes the connection."""
    database = sqlite3.connect(path)
    database.executescript(f"""
        PRAGMA journal_mode = {journal};
        CREATE TABLE topics(id INTEGER PRIMARY KEY, name TEXT, type TEXT,
            serialization_format TEXT, offered_qos_profiles TEXT);
        CREATE TABLE messages(id INTEGER PRIMARY KEY, topic_id INTEGER,
            timestamp INTEGER, data BLOB);
        CREATE INDEX timestamp_idx ON messages (timestamp ASC);
        INSERT INTO topics VALUES (1, '/image', '{RAW}', 'cdr', ''),
            (2, '/pruner', 'acme/msg/Pruner', 'cdr', '');""")
    for index in indices:
        rows = [(1, (index + 1) * SECOND, cdr(index)), (2, (index + 1) * SECOND, b"\0\1\0\0\7")]
        database.executemany("INSERT INTO messages VALUES (NULL, ?, ?, ?)", rows)
    database.commit()
    return database


def db3(path, indices):
    with closing(humble(path, indices)):
        return path


def ros1(path, indices, compression=None):
    writer = rosbag1.Writer(path)
    writer.chunk_threshold = 10_000
    if compression:
        writer.set_compression(writer.CompressionFormat[compression])
    with writer:
        connection = writer.add_connection(
            "/image", RAW, typestore=get_typestore(Stores.ROS1_NOETIC)
        )
        for index in indices:
            data = standard_types().cdr_to_ros1(cdr(index), RAW)
            writer.write(connection, (index + 1) * SECOND, data)
    return path
