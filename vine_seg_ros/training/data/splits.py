"""Which labelled images train and which are held out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatch
from pathlib import PurePosixPath

from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.datasets.labels import HELD_OUT, LabelledImage, LabelSet
from vine_seg_ros.training.data.sampling import once_each


@dataclass(frozen=True)
class Split:
    """Training and held-out images. Sources stay apart, since each has its own share."""

    train: tuple[LabelSet, ...]
    held_out: tuple[LabelSet, ...]


def _matches(image: LabelledImage, patterns: Sequence[str]) -> bool:
    names = image.group, image.name, PurePosixPath(image.name).name
    return any(fnmatch(name, pattern) for name in names for pattern in patterns)


def _part(source: LabelSet, hold_out: Sequence[str], held: bool) -> LabelSet:
    patterns = (*hold_out, *HELD_OUT)
    return replace(source, images=tuple(i for i in source.images if _matches(i, patterns) == held))


def without(source: LabelSet, hold_out: Sequence[str]) -> LabelSet:
    """The images that may be trained on."""
    return _part(source, hold_out, held=False)


def split(sources: Sequence[LabelSet], hold_out: Sequence[str]) -> Split:
    """Hold out the images whose group or name matches a pattern."""

    def parts(held: bool) -> tuple[LabelSet, ...]:
        made = once_each(lambda source: _part(source, hold_out, held), sources)
        return tuple(part for part in made if part.images)

    images = [image for source in sources for image in source.images]
    for pattern in hold_out:
        if not any(_matches(image, [pattern]) for image in images):
            raise VineSegError(f"--hold-out {pattern} matches no scene and no file name")
    if lost := [image.name for image in images if not (image.path or image.embedded)]:
        raise VineSegError(
            f"{len(lost)} images, such as {lost[0]}, are not beside their labels or in images/"
        )
    train = parts(held=False)
    if all(o.crowd for source in train for image in source.images for o in image.objects):
        raise VineSegError("no labelled object is left to train on")
    return Split(train, distinct(parts(held=True)))


def distinct(sources: Sequence[LabelSet]) -> tuple[LabelSet, ...]:
    """Without the repeats that weight a source in training."""
    return tuple(each for index, each in enumerate(sources) if each not in sources[:index])
