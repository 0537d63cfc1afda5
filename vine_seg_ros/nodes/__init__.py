"""The ROS 2 nodes, each in a folder: the only code that imports ROS.

`trunk_segmenter` runs on the robot, `labeller` logs and labels frames, and `player` publishes a
recording. `demo` is what `scripts/demo` runs. They use only calls that Humble has.

A new node has `serve` and `close` methods, a `__main__` that calls `common.process.run`, and a
script in `scripts/nodes/`.
"""
