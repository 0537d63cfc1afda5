"""The message types that bags are read and written with."""

from functools import cache

from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from vine_seg_ros.messages.definitions import VISION_MSGS


@cache
def standard_types() -> Typestore:
    """Humble's message types. Images, CameraInfo and TF are the same in every distribution."""
    return get_typestore(Stores.ROS2_HUMBLE)


@cache
def result_types() -> Typestore:
    """The standard types, with the vision_msgs of our results."""
    types = standard_types()
    for name, fields in VISION_MSGS.items():
        types.register(get_types_from_msg("\n".join(fields), f"vision_msgs/msg/{name}"))
    return types
