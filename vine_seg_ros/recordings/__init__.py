"""Bags, videos and folders of images, streamed as frames. Nothing here needs ROS.

Open one with `inputs.open_recording`, and read it with `recording.frames_of`. A new kind of input
implements `recording.Recording`, and is recognised in `inputs`.
"""

__all__ = ["bags", "inputs", "recording", "selection", "settings", "video"]
