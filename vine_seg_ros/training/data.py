"""Which labelled images train and which are held out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatch
from pathlib import PurePosixPath

from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.labels.model import HELD_OUT, LabelledImage, LabelSet


@dataclass(frozen=True)
class Split:
    """Sources stay apart, so that a large one cannot drown a small one."""

    train: tuple[LabelSet, ...]
    held_out: tuple[LabelSet, ...]


def split(sources: Sequence[LabelSet], hold_out: Sequence[str]) -> Split:
    """Hold out the images whose group or name matches a pattern."""

    def matches(image: LabelledImage, pattern: str) -> bool:
        return any(
            fnmatch(each, pattern)
            for each in (image.group, image.name, PurePosixPath(image.name).name)
        )

    def part(held: bool) -> tuple[LabelSet, ...]:
        patterns = (*hold_out, *HELD_OUT)
        parts = (
            replace(
                source,
                images=tuple(
                    i for i in source.images if any(matches(i, p) for p in patterns) == held
                ),
            )
            for source in sources
        )
        return tuple(each for each in parts if each.images)

    images = [image for source in sources for image in source.images]
    for pattern in hold_out:
        if not any(matches(image, pattern) for image in images):
            raise VineSegError(f"--hold-out {pattern} matches no scene and no file name")
    if lost := [image.name for image in images if not (image.path or image.embedded)]:
        raise VineSegError(
            f"{len(lost)} images, such as {lost[0]}, are not beside their labels or in images/"
        )
    train = part(held=False)
    if not any(image.objects for source in train for image in source.images):
        raise VineSegError("no labelled object is left to train on")
    return Split(train, distinct(part(held=True)))


def distinct(sources: Sequence[LabelSet]) -> tuple[LabelSet, ...]:
    """Without the repeats that weight a source in training."""
    return tuple(each for index, each in enumerate(sources) if each not in sources[:index])
