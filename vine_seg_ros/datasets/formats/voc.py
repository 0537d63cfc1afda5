"""Pascal VOC: an XML file for each image, with boxes that count from 1 and include both ends."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path, PureWindowsPath
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import fromstring

from vine_seg_ros.core.errors import blaming
from vine_seg_ros.core.files import read_limited
from vine_seg_ros.core.images import check_size, image_shape
from vine_seg_ros.datasets.image_files import copy_image, file_for, image_file_finder
from vine_seg_ros.datasets.labels import Categories, LabelledImage, LabelledObject, LabelSet

CORNERS = ("xmin", "ymin", "xmax", "ymax")
MOST_BYTES = 2**24


def read_voc(folder: Path, files: list[Path]) -> LabelSet:
    """Read these files, which lie below the folder."""
    find, categories, images = image_file_finder(folder), Categories(), []
    splits = {
        line.strip(): split
        for split in ("train", "val", "test")
        for listing in folder.glob(f"ImageSets/Main/{split}.txt")
        for line in listing.read_text("utf-8-sig", errors="replace").splitlines()
    }
    for file in files:
        with blaming(file):
            root = _parsed(file)
            named = (root.findtext("filename") or "").strip()
            picture = find(file, named)
            shape = tuple(int(_number(root, f"size/{side}", "0")) for side in ("height", "width"))
            if not all(shape) and picture:  # labelImg writes 0 for some images
                shape = image_shape(picture)
            height, width = shape
            check_size(height, width)
        objects = []
        for number, element in enumerate(root.findall("object"), 1):
            with blaming(f"{file}, object {number}"):
                x1, y1, x2, y2 = (_number(element, f"bndbox/{name}") for name in CORNERS)
                box = max(x1 - 1, 0), max(y1 - 1, 0), max(x2, 0), max(y2, 0)
                objects.append(LabelledObject(box, categories.number(element.findtext("name", ""))))
        stem = file.relative_to(folder).as_posix().removeprefix("Annotations/")[: -len(".xml")]
        name = stem + ((picture or PureWindowsPath(named)).suffix or ".jpg")
        images.append(
            LabelledImage(name, (height, width), tuple(objects), picture, splits.get(stem, ""))
        )
    return LabelSet(tuple(images), dict(categories))


def _parsed(file: Path) -> Element:
    try:
        root: Element = fromstring(read_limited(file, MOST_BYTES).strip(b" \t\r\n"))
    except DefusedXmlException as error:
        raise ValueError("it declares XML entities, which are not expanded") from error
    except LookupError as error:  # an unknown encoding
        raise ValueError(error) from error
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].lower()
    if root.tag != "annotation":
        raise ValueError(f"it is not Pascal VOC: it starts with <{root.tag}>, not <annotation>")
    return root


def _number(element: Element, path: str, default: str = "") -> float:
    text = element.findtext(path, "").strip() or default
    try:
        return float(text)
    except ValueError:
        raise ValueError(f"{path} must be a number with a decimal point, not {text!r}") from None


def write_voc(out: Path, images: Iterable[LabelledImage], names: dict[int, str]) -> Counter[str]:
    """Write JPEGImages, Annotations and ImageSets. Returns what the format cannot hold."""
    lost: Counter[str] = Counter()
    splits: dict[str, list[str]] = {"train": [], "val": []}
    for image in images:
        copy_image(image, out / "JPEGImages")
        root = Element("annotation")
        _fill(root, filename=image.name)
        _fill(SubElement(root, "size"), width=image.shape[1], height=image.shape[0], depth=3)
        for each in image.objects:
            lost["masks, of which only the boxes are kept"] += each.mask is not None
            x1, y1, x2, y2 = map(round, each.box)
            element = SubElement(root, "object")
            _fill(element, name=names[each.category], pose="Unspecified", truncated=0, difficult=0)
            corners = x1 + 1, y1 + 1, max(x2, x1 + 1), max(y2, y1 + 1)
            _fill(SubElement(element, "bndbox"), **dict(zip(CORNERS, corners, strict=True)))
        indent(root)
        ElementTree(root).write(file_for(image, out / "Annotations", ".xml"), "utf-8")
        splits.setdefault(image.split, []).append(image.name.rpartition(".")[0] + "\n")
    (out / "ImageSets" / "Main").mkdir(parents=True)
    for split, lines in splits.items():
        (out / "ImageSets" / "Main" / f"{split}.txt").write_text("".join(lines), "utf-8")
    return lost


def _fill(parent: Element, **values: object) -> None:
    for name, value in values.items():
        SubElement(parent, name).text = str(value)
