"""A project: a folder with frames and an SQLite database of their labels.

Use it through `project.Project`. `database` has the schema, `history` the versions of a frame's
labels, and `splits` turns a project into a `LabelSet`.
"""

__all__ = ["frame_log", "history", "lookup", "project", "splits"]
