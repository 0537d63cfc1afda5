"""`vine-seg export`: a project's labels, with their images, in another program's format."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import yaml

from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.core.folders import replacing_folder
from vine_seg_ros.core.progress import Progress, silent
from vine_seg_ros.datasets.formats.coco import write_data_set
from vine_seg_ros.datasets.formats.crops import write_crops
from vine_seg_ros.datasets.formats.labelme import write_labelme
from vine_seg_ros.datasets.formats.masks import write_masks
from vine_seg_ros.datasets.formats.reading import CLASS_IDS
from vine_seg_ros.datasets.formats.voc import write_voc
from vine_seg_ros.datasets.formats.yolo_writer import write_yolo
from vine_seg_ros.datasets.image_files import load_frame
from vine_seg_ros.datasets.labels import LabelledImage, LabelSet
from vine_seg_ros.datasets.project.project import Project
from vine_seg_ros.datasets.project.splits import labels_of
from vine_seg_ros.datasets.settings import ExportSettings

Writer = Callable[[Path, Iterable[LabelledImage], dict[int, str]], Counter[str]]
FRAMES_A_SECOND = 2.0  # in a bag, for frames without a stamp


@dataclass(frozen=True)
class ExportFormat:
    """A format's writer, and what the format can hold."""

    # Gets an empty folder, the images and the classes' names. Writes the labels, copies the images,
    # and returns how often each kind of detail was lost, such as {"masks": 3}.
    write: Writer
    needs_class_ids: bool = True  # whether a file beside the labels must keep the classes' ids
    holds_partial: bool = False  # whether a partly labelled frame can be exported without harm
    holds_crowds: bool = False


@dataclass(frozen=True)
class Exported:
    """What was written. `lost` counts what the format could not hold, by description."""

    frames: int
    objects: int
    lost: Counter[str]


def export_labels(
    project: Project, out: Path, settings: ExportSettings, progress: Progress = silent
) -> Exported:
    """Write the folder `out`, whole or not at all. The same project gives the same bytes."""
    labels = labels_of(project, settings.include_proposed)
    chosen = _formats(project, labels)[settings.format]
    labels, lost = _exportable(labels, settings.format, chosen)

    def with_progress() -> Iterator[LabelledImage]:
        for done, image in enumerate(labels.images):
            progress(done, len(labels.images), "")
            yield image

    with replacing_folder(out) as staged:
        staged.mkdir()
        lost += chosen.write(staged, with_progress(), labels.categories)
        if chosen.needs_class_ids:
            (staged / CLASS_IDS).write_text(yaml.safe_dump(labels.categories, sort_keys=False))
    return Exported(len(labels.images), sum(len(each.objects) for each in labels.images), +lost)


def _formats(project: Project, labels: LabelSet) -> dict[str, ExportFormat]:
    """Every choice of `ExportSettings.format`."""
    # Ultralytics refuses a mix of boxes and polygons.
    whole = (image for image in labels.images if not image.partial)
    polygons = all(each.mask or each.crowd for image in whole for each in image.objects)
    return {
        "coco": ExportFormat(
            write_data_set, needs_class_ids=False, holds_partial=True, holds_crowds=True
        ),
        "yolo": ExportFormat(partial(write_yolo, polygons=polygons)),
        "yolo-boxes": ExportFormat(partial(write_yolo, polygons=False)),
        "voc": ExportFormat(write_voc),
        "labelme": ExportFormat(write_labelme, holds_partial=True),
        "masks": ExportFormat(write_masks),
        "crops": ExportFormat(write_crops, needs_class_ids=False, holds_partial=True),
        "bag": ExportFormat(
            partial(_write_bag, project), needs_class_ids=False, holds_partial=True
        ),
    }


def _exportable(labels: LabelSet, name: str, chosen: ExportFormat) -> tuple[LabelSet, Counter[str]]:
    """Drop the frames and objects that this format would turn into wrong training data."""
    lost: Counter[str] = Counter()
    images = []
    for image in labels.images:
        if image.partial and not chosen.holds_partial:
            lost["partly labelled frames, whose other objects would count as background"] += 1
            continue
        objects = tuple(each for each in image.objects if chosen.holds_crowds or not each.crowd)
        lost["crowd regions"] += len(image.objects) - len(objects)
        images.append(replace(image, objects=objects))
    if not images:
        raise VineSegError(
            f"every frame is only partly labelled, which {name} cannot say; use coco"
        )
    return replace(labels, images=tuple(images)), lost


def _write_bag(
    project: Project, out: Path, images: Iterable[LabelledImage], names: dict[int, str]
) -> Counter[str]:
    from vine_seg_ros.recordings.bags.result_bag import write_results  # rosbags is slow to import

    out.rmdir()  # rosbags insists on making the folder itself
    with write_results(out, FRAMES_A_SECOND, with_images=True) as append:
        for image in images:
            frame_id = project.entry(int(image.id)).frame_id
            frame = replace(load_frame(image), stamp_ns=image.stamp_ns, frame_id=frame_id)
            append(frame, image.instances(names))
    return Counter()
