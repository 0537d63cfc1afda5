"""A camera's frame, the trunks that are found in it, and pictures of both."""

__all__ = ["camera_state", "drawing", "frame", "instances", "thumbnails", "vines"]
