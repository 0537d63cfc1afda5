"""From a frame to its trunks: the detector, the segmenter and the `Pipeline` of both."""
