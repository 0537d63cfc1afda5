"""From a frame to its trunks, and from frame to frame."""
