"""Follows trunks from frame to frame, places them in 3D, and selects a target."""
