"""Recognises the format of a label file or folder, and calls its reader."""

from dataclasses import replace
from pathlib import Path

from vine_seg_ros.core.errors import VineSegError, blaming
from vine_seg_ros.core.files import read_yaml, scalar_text
from vine_seg_ros.core.images import find_files
from vine_seg_ros.datasets.formats.coco import read_coco
from vine_seg_ros.datasets.formats.crops import are_crops, read_crops
from vine_seg_ros.datasets.formats.labelme import is_labelme, read_labelme
from vine_seg_ros.datasets.formats.masks import read_masks
from vine_seg_ros.datasets.formats.voc import read_voc
from vine_seg_ros.datasets.formats.yolo import label_texts, read_yolo
from vine_seg_ros.datasets.labels import Categories, LabelSet
from vine_seg_ros.datasets.project.project import Project, is_project
from vine_seg_ros.datasets.project.splits import labels_of

CLASS_IDS = "class_ids.yaml"  # beside an export whose format cannot hold a class's id


def read_labels(path: Path, like: LabelSet | None = None, proposed: bool = False) -> LabelSet:
    """Read labels in any format, or a project's reviewed frames and, if asked, its proposals.

    Some files of predictions, such as a COCO result list, give no image names or sizes. Those then
    come from `like`, the true labels.
    """
    if not path.exists():
        raise VineSegError(f"{path} does not exist")
    folder = path if path.is_dir() else path.parent
    if is_project(path):
        with Project.open(path) as project:
            return labels_of(project, proposed)
    labels = _read_folder(path, like) if path.is_dir() else _read_file(path, like)
    return _renumbered(labels, folder / CLASS_IDS) if (folder / CLASS_IDS).is_file() else labels


def holds_labels(path: Path) -> bool:
    """Whether a path is a label file or folder, and not a recording."""
    suffixes = frozenset({".json", ".xml"})
    if path.is_dir():
        files = find_files(path, suffixes) or label_texts(path)
        return is_project(path) or (path / "masks").is_dir() or bool(files)
    return path.suffix.lower() in (*suffixes, ".yaml", ".yml") and path.name != "metadata.yaml"


def _read_file(path: Path, like: LabelSet | None) -> LabelSet:
    suffix = path.suffix.lower()
    if suffix in (".yaml", ".yml"):
        return read_yolo(path.parent, like)
    if suffix == ".txt":
        raise VineSegError(f"give the folder of YOLO labels, {path.parent}, not one file")
    if suffix == ".xml":
        return read_voc(path.parent, [path])
    return read_labelme(path.parent, [path]) if is_labelme(path) else read_coco(path, like)


def _read_folder(folder: Path, like: LabelSet | None) -> LabelSet:
    if (folder / "instances.json").is_file():
        return read_coco(folder / "instances.json", like)
    if folder.absolute().name == "masks" and folder.absolute().with_name("images").is_dir():
        folder = folder.absolute().parent
    if (folder / "masks").is_dir():
        return read_crops(folder) if are_crops(folder) else read_masks(folder)
    texts = label_texts(folder)
    files = find_files(folder, frozenset({".xml", ".json"}))
    voc = [each for each in files if each.suffix.lower() == ".xml"]
    labelme = [each for each in files if each.suffix.lower() == ".json" and is_labelme(each)]
    if len(texts) >= max(len(voc), len(labelme), 1):
        return read_yolo(folder, like)
    if voc or labelme:
        return read_voc(folder, voc) if len(voc) > len(labelme) else read_labelme(folder, labelme)
    if len(files) == 1:
        return read_coco(files[0], like)
    if files:
        raise VineSegError(f"{folder} holds several JSON files; name one, such as {files[0]}")
    raise VineSegError(
        f"{folder} holds no labels: no COCO or labelme .json, YOLO .txt, VOC .xml or masks folder"
    )


def _renumbered(labels: LabelSet, listing: Path) -> LabelSet:
    """Give the classes the ids that they had in the project."""
    content = read_yaml(listing)
    with blaming(listing):
        categories = Categories({int(key): scalar_text(name) for key, name in content.items()})
        ids = {old: categories.number(name) for old, name in labels.categories.items()}
    images = (
        replace(image, objects=tuple(replace(o, category=ids[o.category]) for o in image.objects))
        for image in labels.images
    )
    return replace(labels, images=tuple(images), categories=dict(categories))
