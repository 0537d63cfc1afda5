import numpy as np
import pytest

from vine_seg_ros import VineSegError
from vine_seg_ros.core.images import write_image
from vine_seg_ros.datasets import rle
from vine_seg_ros.datasets.formats.reading import read_labels

PHOTO = np.zeros((100, 200, 3), np.uint8)


@pytest.fixture
def yolo(tmp_path):
    for split in ("train", "val"):
        write_image(tmp_path / "images" / split / "a.jpg", PHOTO)
        (tmp_path / "labels" / split).mkdir(parents=True)
        (tmp_path / "labels" / split / "a.txt").write_text("1 0.5 0.5 0.1 0.4\n")
    (tmp_path / "data.yaml").write_text("names: [bunch, trunk]")
    return tmp_path


@pytest.mark.parametrize(
    ("entry", "names"),
    [
        (".", ["images/train/a.jpg", "images/val/a.jpg"]),
        ("data.yaml", ["images/train/a.jpg", "images/val/a.jpg"]),
        ("labels/val", ["a.jpg"]),
        ("images/val", ["a.jpg"]),
    ],
)
def test_a_yolo_data_set_opens_from_any_of_its_places(yolo, entry, names):
    labels = read_labels(yolo / entry)
    assert [image.name for image in labels.images] == names
    assert labels.categories == {0: "bunch", 1: "trunk"}
    assert labels.images[-1].boxes.tolist() == [[90, 30, 110, 70]]


def test_yolo_text_as_windows_saves_it_with_a_score_and_a_polygon(yolo):
    text = "\ufeff1\t0.5 0.5 0.1 0.4 0.25\r\n\r\n0 0.1 0.1 0.2 0.1 0.2 0.3 0.1 0.3\r\n"
    (yolo / "labels/val/a.txt").write_bytes(text.encode())
    box, polygon = read_labels(yolo / "labels/val").images[0].objects
    assert (box.box, box.score) == ((90, 30, 110, 70), 0.25)
    assert rle.decode(polygon.mask).sum() == 400


def test_an_empty_yolo_file_means_nothing_is_there(yolo):
    (yolo / "labels/val/a.txt").write_text("")
    assert [image.objects for image in read_labels(yolo / "labels/val").images] == [()]


@pytest.mark.parametrize(
    "line",
    ["1 100 50 20 40", "1 0,5 0,5 0,1 0,4", "1 0.5 0.5", "-1 0.5 0.5 0.1 0.1", "1 nan 0.5 0.1 0.1"],
)
def test_a_bad_yolo_line_is_named(yolo, line):
    (yolo / "labels/val/a.txt").write_text(f"\n{line}")
    with pytest.raises(VineSegError, match=r"a\.txt, line 2"):
        read_labels(yolo)


@pytest.mark.parametrize(
    "index",
    ["name,scene\n007,stones\n", "\ufeffMy crops\r\n\r\nScene; Name\r\nstones; 007\r\n;\r\n"],
)
@pytest.mark.parametrize("white", [1, 255])
def test_crops_come_with_their_masks_and_scenes(tmp_path, index, white):
    write_image(tmp_path / "images" / "007.jpg", PHOTO)
    write_image(tmp_path / "masks" / "007.png", np.eye(100, 200, dtype=np.uint8) * white)
    (tmp_path / "index.csv").write_bytes(index.encode())
    (crop,) = read_labels(tmp_path).images
    assert (crop.group, rle.decode(crop.objects[0].mask).sum()) == ("stones", 100)


@pytest.mark.parametrize("entry", ["images/june", "[../images/june]", "june.txt"])
def test_the_yamls_validation_images_are_known_under_any_name(yolo, entry):
    for kind in ("images", "labels"):
        (yolo / kind / "val").rename(yolo / kind / "june")
    (yolo / "june.txt").write_text("./images/june/a.jpg\n")
    (yolo / "data.yaml").rename(yolo / "vines.yml").write_text(f"val: {entry}\nnames: [a, b]")
    labels = read_labels(yolo / "vines.yml")
    assert [image.group for image in labels.images] == ["val", "train"]
    assert labels.categories == {0: "a", 1: "b"}
