"""A project as a data set, with a validation split that keeps neighbouring frames together."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.datasets.labels import LabelledImage, LabelSet
from vine_seg_ros.datasets.project.project import Entry, Project

LEAST_FRAMES = 5  # the fewest of which one can be held out for validation


def labels_of(project: Project, proposed: bool = False) -> LabelSet:
    """The reviewed frames and, if asked, the proposed ones. Only reviewed ones become `val`."""
    states = ("reviewed", "proposed") if proposed else ("reviewed",)
    read = [project.read(each.id) for each in project.entries(*states)]
    if not read:
        counts = project.counts()
        raise VineSegError(
            f"{project.folder} has no {' or '.join(states)} frame: {counts['waiting']} wait for "
            f"labels, and {counts['proposed']} have proposals that nobody has reviewed"
        )
    held = validation_frames([entry for entry, labels in read if labels.state == "reviewed"])
    images = (
        LabelledImage(
            entry.name,
            entry.shape,
            tuple(each for each in labels.kept if not each.is_undrawn_click),
            entry.path,
            entry.split or ("val" if entry.id in held else "train"),
            entry.id,
            labels.partial or labels.has_undrawn_clicks,  # such an object is not background
            labels.state == "reviewed",
            entry.stamp_ns,
        )
        for entry, labels in read
    )
    return LabelSet(tuple(images), project.classes())


def validation_frames(entries: Sequence[Entry]) -> set[int]:
    """The ids of about the last fifth of each recording, cut where its frames are furthest apart.

    Neighbouring frames show the same vine, so a random split would leak training data into
    validation. Recordings with too few frames are held out whole. Frames that came with a split
    keep it.
    """
    recordings = defaultdict(list)
    for entry in sorted(entries, key=lambda each: (each.stamp_ns or 0, each.position, each.id)):
        if not entry.split:
            recordings[entry.origin].append(entry)
    held: list[Entry] = []
    short = []
    for frames in recordings.values():
        if len(frames) < LEAST_FRAMES:
            short.append(frames)
            continue
        times = [each.position if each.stamp_ns is None else each.stamp_ns for each in frames]
        gaps = [after - before for before, after in pairwise(times)]
        usual = sorted(gaps)[len(gaps) // 2] or 1
        cuts = range(round(0.72 * len(frames)), min(round(0.88 * len(frames)), len(gaps)) + 1)
        cut = max(cuts, key=lambda at: (round(gaps[at - 1] / usual), -abs(at - 0.8 * len(frames))))
        held += frames[cut:]
    spare = sum(map(len, short)) // LEAST_FRAMES
    while spare > 0 and len(short) > 1:
        spare -= len(short[-1])
        held += short.pop()
    return {each.id for each in held}
