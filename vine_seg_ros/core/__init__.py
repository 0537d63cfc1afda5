"""What every feature uses: errors, settings, files, image decoding, threads and progress.

A new setting is a field of a `settings.Settings` class in its feature's package. A failure that a
user can mend is an `errors.VineSegError`.
"""

__all__ = [
    "arrays",
    "concurrency",
    "errors",
    "files",
    "fingerprint",
    "folders",
    "images",
    "machine",
    "pixels",
    "progress",
    "settings",
    "tables",
    "units",
]
