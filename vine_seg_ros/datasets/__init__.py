"""Labelled images: in memory (`labels`), in files (`formats`) and in a user's `project`.

`formats.reading.read_labels` reads any format into a `LabelSet`. `collect`, `import_labels` and
`export_labels` implement the commands of those names. `formats` says how to add a label format.
"""

__all__ = [
    "collect",
    "export_labels",
    "formats",
    "image_files",
    "import_labels",
    "labels",
    "outlines",
    "project",
    "prompts",
    "render_stills",
    "rle",
    "settings",
]
