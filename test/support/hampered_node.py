"""The real node, with a detector that takes argv[1] seconds and breaks on a white frame."""

import sys
import time

from vine_seg_ros import Pipeline, VineSegError
from vine_seg_ros.nodes.trunk_segmenter import watchdog
from vine_seg_ros.nodes.trunk_segmenter.__main__ import main

detect = Pipeline.detect
watchdog.FAILING_SECONDS = 0.5


def hampered(pipeline, image):
    started = time.monotonic()
    if image.min() == 255:
        raise VineSegError("the GPU fell off the bus")
    found = detect(pipeline, image)
    time.sleep(max(float(sys.argv[1]) - (time.monotonic() - started), 0))
    return found


Pipeline.detect = hampered
main()
