"""From a frame to its trunks: the detector, the segmenter and the `Pipeline` of both.

`pipeline` is the entry point. `detector` is ours and `yolo` a user's own; `runtimes` runs their
networks; `doctor` checks and times all of it on this machine.
"""

__all__ = ["doctor", "pipeline", "runtimes", "settings"]
