"""Reading files within size limits, and writing them atomically."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml

from vine_seg_ros.core.errors import blaming

MOST_YAML_BYTES = 2**24


def read_limited(path: Path, most_bytes: int) -> bytes:
    """The file's content. Raises ValueError, before reading any, if there is too much."""
    if path.stat().st_size > most_bytes:
        raise ValueError(f"it is larger than the limit of {most_bytes >> 20} MiB")
    return path.read_bytes()


def read_yaml(path: Path) -> Any:
    """The file's content. Whatever is wrong with it, the error names the file."""
    with blaming(f"{path} cannot be read"):
        try:
            return yaml.safe_load(read_limited(path, MOST_YAML_BYTES))
        except yaml.YAMLError as error:
            raise ValueError(" ".join(str(error).split())) from error


def scalar_text(value: object) -> str:
    """A YAML scalar as text. Lists are refused: through aliases, one can expand to gigabytes."""
    if value is None:
        raise ValueError("a name is empty")
    if isinstance(value, (list, dict)):
        raise ValueError("a name is expected, not a list or mapping")
    return str(value)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Write atomically: yield a temporary path, which replaces `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.stem}.{secrets.token_hex(4)}.partial{path.suffix}")
    try:
        yield scratch
        _flush(scratch)  # robots lose power
        scratch.replace(path)
        _flush(path.parent)
    finally:
        scratch.unlink(missing_ok=True)


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
