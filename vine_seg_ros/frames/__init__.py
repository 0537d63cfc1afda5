"""A camera's frame, the trunks that are found in it, and pictures of both.

A frame here is an image with its stamp. TF's coordinate frames are in `geometry`.
"""

__all__ = ["camera_state", "drawing", "frame", "instances", "thumbnails", "vines"]
