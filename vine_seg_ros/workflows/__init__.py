"""Whole jobs, for the command and the nodes to call."""
