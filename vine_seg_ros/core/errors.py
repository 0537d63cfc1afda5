"""The one exception that users see as a message instead of a traceback."""

from collections.abc import Iterator
from contextlib import contextmanager


class VineSegError(Exception):
    """Bad input or a missing part. The message names the cause and, where known, the remedy."""


_DATA_ERRORS = (
    VineSegError,
    AttributeError,
    IndexError,
    OSError,
    OverflowError,
    RecursionError,
    SyntaxError,
    TypeError,
    ValueError,
)


@contextmanager
def blaming(place: object) -> Iterator[None]:
    """Report what goes wrong with a user's data inside the block as a fault of this place."""
    try:
        yield
    except KeyError as error:
        raise VineSegError(f"{place}: {error} is missing") from error
    except _DATA_ERRORS as error:
        raise VineSegError(f"{place}: {getattr(error, 'strerror', None) or error}") from error


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import inside the block into the command that installs what is missing."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise VineSegError(
            f'{error.name} is missing; in the vine_seg_ros folder, run: pip install ".[{extra}]"'
        ) from error
