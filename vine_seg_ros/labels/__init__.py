"""Label formats, read into one set of plain values."""
