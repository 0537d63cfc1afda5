"""The `trunk_segmenter` node: images in; masks, positions and diagnostics out."""
