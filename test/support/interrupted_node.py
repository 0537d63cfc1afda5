"""The node that argv[1] names. It sends itself SIGINT while rclpy's C++ calls back into Python.

Under load, that is where a real Ctrl-C often lands.
"""

import importlib
import signal
import sys

from sensor_msgs.msg import Image

construct = Image.__init__


def interrupted(message, **fields):
    signal.raise_signal(signal.SIGINT)
    construct(message, **fields)


Image.__init__ = interrupted
importlib.import_module(f"vine_seg_ros.nodes.{sys.argv[1]}.__main__").main()
