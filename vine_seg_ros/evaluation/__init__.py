"""Scores predictions against true labels, and reports the mistakes."""
