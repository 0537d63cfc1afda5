"""Conversions between units."""

NANOSECONDS = 10**9  # in a second
