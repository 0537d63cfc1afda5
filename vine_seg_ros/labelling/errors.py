"""Turns any failure of a model or a job into a message, so that the page or the node can go on."""

import logging

from vine_seg_ros.core.errors import VineSegError

log = logging.getLogger(__name__)


def describe_error(error: BaseException) -> str:
    """The message for the user. An unexpected error is also logged with its traceback."""
    if isinstance(error, VineSegError | OSError):
        return str(error)
    log.error("Going on after an unexpected error", exc_info=error)
    return f"{type(error).__name__}: {error}"
