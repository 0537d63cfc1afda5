"""Plain values and geometry, on numpy and OpenCV alone."""
