"""A short hash of a run's inputs, by which it knows its own checkpoint or results again."""

import hashlib
import json
from dataclasses import asdict
from pathlib import PurePath

from vine_seg_ros.core.settings import Settings


def fingerprint(*values: object) -> str:
    """Sixteen hex digits that depend on these values alone.

    They may be what JSON holds, paths and settings. Other objects are refused, so that renaming a
    class or a field can never change a fingerprint; a setting's name is public, and stays.
    """
    text = json.dumps(values, sort_keys=True, default=_plain)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _plain(value: object) -> object:
    if isinstance(value, Settings):
        return asdict(value)
    if isinstance(value, PurePath):
        return str(value)
    raise TypeError(f"a {type(value).__name__} has no fingerprint; pass its values")
