"""The real node, which calls its best box a post, and prints when it reads TF or decodes depth."""

import os
from dataclasses import replace

from vine_seg_ros import Pipeline
from vine_seg_ros.geometry.tf_buffer import TfBuffer
from vine_seg_ros.messages import synchroniser
from vine_seg_ros.nodes.trunk_segmenter.__main__ import main

detect, lookup, depth_of = Pipeline.detect, TfBuffer.lookup, synchroniser.depth_of


def with_a_post(pipeline, image):
    found = detect(pipeline, image)
    return replace(found, classes=("post", *found.classes[1:])[: len(found)])


def announced_lookup(transforms, target, *rest):
    os.write(1, f"looks up {target}\n".encode())
    return lookup(transforms, target, *rest)


def announced_depth(message):
    os.write(1, b"decodes depth\n")
    return depth_of(message)


Pipeline.detect, TfBuffer.lookup = with_a_post, announced_lookup
synchroniser.depth_of = announced_depth
main()
