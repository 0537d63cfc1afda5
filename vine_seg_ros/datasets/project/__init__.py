"""The project: a folder with frames and an SQLite database of their labels."""
