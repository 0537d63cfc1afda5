"""Reads eye trackers' exports."""
