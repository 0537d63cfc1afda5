"""Reads eye trackers' exports; the entry point is `reading.read_gaze`.

Add a tracker whose export is a table to `dialects`, and any other to `reading`.
"""

__all__ = ["reading"]
