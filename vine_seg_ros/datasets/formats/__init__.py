"""Label file formats, one module each.

To add a format, write a module with a reader that returns a `LabelSet`, and a writer that returns
counts of what the format cannot hold. Then let `reading` recognise its files, add the writer to
`datasets.export_labels`, and add its name to `datasets.settings.ExportSettings`.
"""

__all__ = ["coco", "crops", "labelme", "masks", "reading", "voc", "yolo_writer"]
