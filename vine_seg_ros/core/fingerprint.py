"""A short hash of a run's inputs, which tells whether a checkpoint or result belongs to it."""

import hashlib
import json
from dataclasses import asdict, fields
from pathlib import PurePath
from typing import Any

from vine_seg_ros.core.settings import Settings


def fingerprint(*values: object) -> str:
    """Sixteen hex digits that depend on these values alone.

    They may be what JSON holds, paths and settings. Other objects are refused, so that renaming a
    class or a field can never change a fingerprint; a setting's name is public, and stays.
    """
    text = json.dumps(values, sort_keys=True, default=_plain)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def non_defaults(values: Any) -> dict[str, Any]:
    """The fields of a dataclass that differ from their defaults, by name.

    A fingerprint of these survives the addition of a field with a default. Use it only where the
    names are public, as those of settings and of a manifest's keys are.
    """
    given = ((each, getattr(values, each.name)) for each in fields(values))
    return {each.name: value for each, value in given if value != each.default}


def _plain(value: object) -> object:
    if isinstance(value, Settings):
        return asdict(value)
    if isinstance(value, PurePath):
        return str(value)
    raise TypeError(f"a {type(value).__name__} has no fingerprint; pass its values")
