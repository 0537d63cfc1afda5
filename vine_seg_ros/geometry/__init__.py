"""Boxes, crops and masks in an image; poses, the camera model and the TF buffer in space."""

__all__ = [
    "boxes",
    "camera_model",
    "crops",
    "letterbox",
    "overlaps",
    "patches",
    "poses",
    "tf_buffer",
]
