"""The one exception that users see as a message instead of a traceback."""

from collections.abc import Iterator
from contextlib import contextmanager


class VineSegError(Exception):
    """Bad input or a missing part. The message names the cause and, where known, the remedy."""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import inside the block into the command that installs what is missing."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise VineSegError(
            f'{error.name} is missing; in the vine_seg_ros folder, run: pip install ".[{extra}]"'
        ) from error
