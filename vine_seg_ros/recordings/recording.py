"""The interface of every recording, and the handling of damaged frames."""

import logging
from collections.abc import Container, Iterator, Sequence
from pathlib import Path
from typing import Protocol

from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.frames.frame import Frame

log = logging.getLogger(__name__)
MOST_WARNINGS = 10


class Recording(Protocol):
    """One camera's frames. No file stays open between reads."""

    path: Path
    count: int | None  # as the recording declares it
    rate: float  # frames a second

    def read(self, only: Container[int] | None = None) -> Iterator[Frame | VineSegError]:
        """Each frame in order, or the reason why it cannot be decoded. `only` picks indices."""
        ...


def frames_of(recording: Recording, only: Container[int] | None = None) -> Iterator[Frame]:
    """The frames that decode. Others are skipped with a warning; it raises if none decodes."""
    good, bad, reason = 0, 0, "it is empty"
    for frame in recording.read(only):
        if isinstance(frame, Frame):
            good += 1
            yield frame
        else:
            bad, reason = bad + 1, str(frame)
            if bad <= MOST_WARNINGS and recording.count != 1:
                log.warning("Skipped %s", reason)
    if not good and only is None:
        raise VineSegError(
            reason
            if recording.count == bad == 1
            else f"{recording.path} has no readable frame: {reason}"
        )
    if bad:
        log.warning("%s: skipped %d of %d frames", recording.path, bad, good + bad)


def total_frames(recordings: Sequence[Recording]) -> int | None:
    """The sum of the declared frame counts; None if any recording declares none."""
    counts = [each.count or 0 for each in recordings]
    return sum(counts) if all(counts) else None


def numbered(path: Path, index: int) -> str:
    """A file name for a frame of a bag or a video."""
    return f"{path.absolute().stem}_{index:06}.jpg"
