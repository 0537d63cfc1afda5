"""The `trunk_segmenter` node: images in; masks, positions and diagnostics out.

`node` has the lifecycle and the parameters. `camera_stream` takes one camera's frames through the
threads, and `locator` adds their 3D positions. `publishers` sends the results. To add a topic,
see `vine_seg_ros.messages`, since result bags have the same ones.
"""
