"""The one exception that users see as a message instead of a traceback."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from vine_seg_ros.core.machine.jetson import is_jetson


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
    """Turn errors that bad data causes in the block into a `VineSegError` that names `place`."""
    try:
        yield
    except KeyError as error:
        raise VineSegError(f"{place}: {error} is missing") from error
    except _DATA_ERRORS as error:
        raise VineSegError(f"{place}: {getattr(error, 'strerror', None) or error}") from error


def how_to_install(extras: str) -> str:
    """The command that installs these extras of setup.py, such as `label,train`, as advice.

    Beside ROS or on a Jetson it names scripts/setup, because pip would replace the system's numpy,
    OpenCV and cuda-bindings.
    """
    made_by_setup = Path(sys.prefix, "ros_prefix").exists()
    if made_by_setup or is_jetson() or os.environ.get("ROS_DISTRO"):
        flags = "".join(f" --{each}" for each in extras.split(",") if each != "cpu")
        command = f"scripts/setup{flags} && . scripts/env"
    else:
        command = f'pip install ".[{extras}]"'
    return f"in the vine_seg_ros folder, run: {command}"


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import in the block into an error that says how to install the extra."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise VineSegError(f"{error.name} is missing; {how_to_install(extra)}") from error
