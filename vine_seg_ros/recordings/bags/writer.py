"""Writes ROS 2 bags."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.interfaces import (
    Connection,
    Qos,
    QosDurability,
    QosHistory,
    QosLiveliness,
    QosReliability,
    QosTime,
)
from rosbags.rosbag2 import CompressionFormat, CompressionMode, Writer

from vine_seg_ros.messages.writing import Messages
from vine_seg_ros.recordings.bags.types import result_types

Write = Callable[[str, int, Any], None]
BAG_MESSAGES = Messages(
    lambda name: result_types().types[name], lambda size: np.zeros(size, np.uint8)
)
_UNSET = QosTime(0, 0)
_LATCHED = Qos(
    QosHistory.KEEP_LAST,
    1,
    QosReliability.RELIABLE,
    QosDurability.TRANSIENT_LOCAL,
    _UNSET,
    _UNSET,
    QosLiveliness.AUTOMATIC,
    _UNSET,
    False,
)


@contextmanager
def write_bag(path: Path, compress: bool = False) -> Iterator[Write]:
    """Open a bag, and yield `write(topic, time_ns, message)`. It is SQLite, Humble's default."""
    types = result_types()
    connections: dict[str, Connection] = {}
    writer = Writer(path, version=8)
    if compress:
        writer.set_compression(CompressionMode.MESSAGE, CompressionFormat.ZSTD)
    with writer:

        def write(topic: str, time_ns: int, message: Any) -> None:
            kind = message.__msgtype__
            if topic not in connections:
                profiles = [_LATCHED] if topic == "/tf_static" else []
                connections[topic] = writer.add_connection(
                    topic, kind, typestore=types, offered_qos_profiles=profiles
                )
            writer.write(connections[topic], time_ns, types.serialize_cdr(message, kind))

        yield write
