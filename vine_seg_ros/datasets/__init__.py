"""Labelled images: their values, their file formats, and the project that stores them."""
