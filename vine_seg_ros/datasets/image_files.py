"""Finds the image that a label file describes, and puts images beside exported labels."""

import shutil
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path, PureWindowsPath

from vine_seg_ros.core.errors import VineSegError, blaming
from vine_seg_ros.core.images import decode_image, find_files
from vine_seg_ros.datasets.labels import LabelledImage
from vine_seg_ros.frames.frame import Frame, read_frame

LABEL_FOLDERS = ("annotations", "annotation", "ann", "labels", "xml", "xmls")


def image_file_finder(folder: Path) -> Callable[[Path, str], Path | None]:
    """Make a function that finds a label file's image, given that file and the name inside it.

    The label file's own name is tried first, because people rename both files and the name inside
    goes stale. Of several images with that name, the one nearest in the folder tree wins.
    """
    root = folder.absolute().parent if folder.absolute().name.lower() in LABEL_FOLDERS else folder
    by_stem = defaultdict(list)
    for path in find_files(root.absolute()):
        if not path.parent.name.lower().startswith("segmentation"):  # Pascal VOC's masks
            by_stem[path.stem.casefold()].append(path)

    def find(label: Path, named: str) -> Path | None:
        label, inside = label.absolute(), PureWindowsPath(named)
        near = by_stem.get(label.stem.casefold()) or by_stem.get(inside.stem.casefold(), [])

        def closeness(path: Path) -> tuple[int, int, bool]:
            shared = len(set(path.parent.parts) & set(label.parent.parts))
            return shared, -len(path.parts), path.suffix.lower() == inside.suffix.lower()

        return max(near, key=closeness, default=None)

    return find


def load_frame(labelled: LabelledImage) -> Frame:
    """Read a labelled image's pixels. Raises if their size is not that of the labels."""
    if labelled.path is not None:
        frame = read_frame(labelled.path, labelled.name)
    else:
        assert labelled.embedded is not None
        with blaming(labelled.name):
            frame = Frame(decode_image(labelled.embedded()), labelled.name)
    height, width = frame.image.shape[:2]
    if (height, width) != labelled.shape:
        raise VineSegError(
            f"{labelled.path or labelled.name} is {width}×{height}, but its labels are for "
            f"{labelled.shape[1]}×{labelled.shape[0]}"
        )
    return frame


def copy_image(labelled: LabelledImage, folder: Path) -> Path:
    """Copy a project's frame into the folder, under its name."""
    assert labelled.path is not None
    (folder / labelled.name).parent.mkdir(parents=True, exist_ok=True)
    return shutil.copyfile(labelled.path, folder / labelled.name)


def file_for(labelled: LabelledImage, folder: Path, suffix: str) -> Path:
    """The path of an image's label file below `folder`. Its parent folder is created."""
    path = (folder / labelled.name).with_suffix(suffix)
    path.parent.mkdir(parents=True, exist_ok=True)
    return path
