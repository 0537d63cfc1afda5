"""Label file formats, one module each.

To add a format, write a module with a reader, which returns a `LabelSet`, and a writer (see
`datasets.export_labels.ExportFormat`). Then:

- recognise its files in `reading`: in `_read_file`, `_read_folder` and `holds_labels`;
- list the writer in `export_labels._formats`, and its name in `datasets.settings.ExportSettings`;
- add it to the round trips in test_exchange.py, and run scripts/write_references.py.
"""

__all__ = ["coco", "crops", "labelme", "masks", "reading", "voc", "yolo_writer"]
