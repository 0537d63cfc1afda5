"""Boxes, crops and masks in an image; poses, the camera model and the TF buffer in space."""
