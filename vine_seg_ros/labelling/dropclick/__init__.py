"""Labelling with few clicks or none. `settings`, `card` and `weights` import without torch."""
