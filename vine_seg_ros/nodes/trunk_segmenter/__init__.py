"""The `trunk_segmenter` node: images in; masks, positions and diagnostics out.

`node` has the lifecycle and the parameters. `camera_stream` takes one camera's frames through the
threads, and `locator` adds their 3D positions. `outputs` publishes every topic that
`messages.results.TOPICS` lists, which is where a new one is added.
"""
