"""An image file, or a folder of them."""

from collections.abc import Container, Iterator
from pathlib import Path

from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.core.images import find_files
from vine_seg_ros.frames.frame import Frame, read_frame


class Stills:
    """A `Recording` of image files in natural order, subfolders included."""

    rate = 2.0  # frames a second; slow enough to watch

    def __init__(self, path: Path) -> None:
        self.path = path
        self._root, self._files = (
            (path, find_files(path)) if path.is_dir() else (path.parent, [path])
        )
        if not self._files:
            raise VineSegError(
                f"{path} is not a bag and holds no images; name videos and bags one by one"
            )
        self.count: int | None = len(self._files)

    def read(self, only: Container[int] | None = None) -> Iterator[Frame | VineSegError]:
        for index, file in enumerate(self._files):
            if only is None or index in only:
                try:
                    yield read_frame(file, file.relative_to(self._root).as_posix(), index)
                except VineSegError as error:
                    yield error
