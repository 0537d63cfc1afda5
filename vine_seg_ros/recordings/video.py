"""Video files, through OpenCV's FFmpeg."""

import logging
from collections.abc import Callable, Container, Iterator
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path

import cv2

from vine_seg_ros.core.arrays import Image
from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.core.files import replacing
from vine_seg_ros.frames.frame import Frame
from vine_seg_ros.geometry.letterbox import Letterbox
from vine_seg_ros.recordings.recording import numbered

log = logging.getLogger(__name__)
VIDEO_SUFFIXES = frozenset(
    {
        ".mp4",
        ".m4v",
        ".mov",
        ".avi",
        ".mkv",
        ".webm",
        ".mpg",
        ".mpeg",
        ".mts",
        ".ts",
        ".wmv",
        ".h264",
    }
)


class Video:
    """A `Recording` of a video file."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with self._opened() as capture:
            declared = int(capture.get(cv2.CAP_PROP_FRAME_COUNT))
            self.count = declared if declared > 0 else None
            self.rate = max(capture.get(cv2.CAP_PROP_FPS), 0) or 30.0

    @contextmanager
    def _opened(self) -> Iterator[cv2.VideoCapture]:
        # An absolute path cannot be mistaken for a URL.
        capture = cv2.VideoCapture(str(self.path.absolute()), cv2.CAP_FFMPEG)
        try:
            if not capture.isOpened():
                raise VineSegError(f"{self.path} is damaged, or in a codec that OpenCV lacks")
            capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
            yield capture
        finally:
            capture.release()

    def read(self, only: Container[int] | None = None) -> Iterator[Frame | VineSegError]:
        with self._opened() as capture:
            for index in count():
                if not capture.grab():
                    break
                if only is None or index in only:
                    decoded, image = capture.retrieve()
                    if not decoded:
                        break
                    yield Frame(image, numbered(self.path, index), index=index)
        if self.count and index < self.count - 1:  # some containers only estimate their length
            log.warning(
                "%s ends after %d of the %d frames that it declares", self.path, index, self.count
            )


@contextmanager
def write_video(path: Path, rate: float) -> Iterator[Callable[[Image], None]]:
    """Yield a function that appends a frame. Other sizes are letterboxed to the first frame's."""
    with ExitStack() as stack:
        writer = cv2.VideoWriter()
        canvas = (0, 0)

        def append(image: Image) -> None:
            nonlocal canvas
            if not writer.isOpened():
                canvas = (image.shape[0] + image.shape[0] % 2, image.shape[1] + image.shape[1] % 2)
                scratch = stack.enter_context(replacing(path.absolute()))
                stack.callback(writer.release)
                if not writer.open(
                    str(scratch), cv2.VideoWriter.fourcc(*"mp4v"), rate, canvas[::-1]
                ):
                    raise VineSegError(f"OpenCV cannot write the video {path}")
            writer.write(Letterbox.into(image.shape[:2], canvas).apply(image))

        yield append
