"""The real node without Python's cycle collector. It prints what is made and freed."""

import gc
import os
import weakref

from vine_seg_ros import Pipeline
from vine_seg_ros.geometry.tf_buffer import TfBuffer
from vine_seg_ros.messages.synchroniser import SensorSynchroniser
from vine_seg_ros.nodes.trunk_segmenter.__main__ import main
from vine_seg_ros.nodes.trunk_segmenter.camera_stream import CameraStream
from vine_seg_ros.perception.runtimes import selection
from vine_seg_ros.tracking.landmark_map import LandmarkMap


def announce(thing, name):
    os.write(1, f"made {name}\n".encode())
    weakref.finalize(thing, os.write, 1, f"freed {name}\n".encode())
    return thing


def watch(kind):
    construct = kind.__init__
    kind.__init__ = lambda self, *rest, **named: construct(
        announce(self, kind.__name__), *rest, **named
    )


for each in (CameraStream, Pipeline, SensorSynchroniser, LandmarkMap, TfBuffer):
    watch(each)
open_network = selection.open_network
selection.open_network = lambda *arguments: announce(open_network(*arguments), "network")
gc.disable()
main()
