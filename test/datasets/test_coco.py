import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO

from vine_seg_ros import VineSegError
from vine_seg_ros.datasets import rle
from vine_seg_ros.datasets.formats.coco import write_coco
from vine_seg_ros.datasets.formats.reading import read_labels
from vine_seg_ros.datasets.labels import LabelledImage, objects_of


def document(**annotation):
    return {
        "images": [{"id": 4, "file_name": "a.jpg", "height": 2, "width": 3}],
        "categories": [{"id": 7, "name": "trunk"}],
        "annotations": [{"image_id": 4, "category_id": 7, "bbox": [1, 0, 1, 2], **annotation}],
    }


def read(tmp_path, content, encoding="utf-8"):
    (tmp_path / "labels.json").write_text(json.dumps(content), encoding)
    return read_labels(tmp_path / "labels.json")


@given(
    arrays(bool, array_shapes(min_dims=2, max_dims=2, min_side=0, max_side=9)),
    *[st.sampled_from([0, 1, 70])] * 4,
)
def test_a_patch_encodes_as_pycocotools_encodes_its_frame(patch, left, top, right, bottom):
    frame = np.pad(patch, ((top, bottom), (left, right)))
    if frame.size:
        ours = rle.encode_patch(patch, left, top, frame.shape)
        assert (
            ours["counts"]
            == coco_mask.encode(np.asfortranarray(frame, np.uint8))["counts"].decode()
        )
        assert (rle.decode(ours) == frame).all()


def test_what_we_write_reads_back_here_and_in_pycocotools(tmp_path, view):
    with write_coco(tmp_path / "instances.json", {1: "trunk"}, "a test") as writer:
        writer.add(labelled('a "b".jpg', view.trunks, stamp_ns=123_000_000_456))
        writer.add(labelled("empty.jpg", view.trunks.take([])))
        writer.add(labelled("boxes.jpg", replace(view.trunks.take([0]), patches=(None,))))
    first, empty, boxes = read_labels(tmp_path).images
    assert (first.name, empty.objects, boxes.objects[0].mask) == ('a "b".jpg', (), None)
    assert first.boxes == pytest.approx(view.trunks.boxes)
    theirs = COCO(tmp_path / "instances.json")
    assert theirs.imgs[1]["stamp_ns"] == 123_000_000_456
    assert (theirs.annToMask(theirs.anns[2]) == view.trunks.mask(1)).all()


@pytest.mark.parametrize("counts", [[2, 2, 2], "222"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_both_forms_of_runs_give_the_same_mask(tmp_path, counts, encoding):
    labels = read(tmp_path, document(segmentation={"size": [2, 3], "counts": counts}), encoding)
    assert rle.decode(labels.images[0].objects[0].mask).tolist() == [[0, 1, 0], [0, 1, 0]]


@pytest.mark.parametrize(
    "damage",
    [
        {"bbox": [1, 2]},
        {"bbox": [0, 0, -1, 1]},
        {"bbox": [float("nan"), 0, 1, 1]},
        {"image_id": 5},
        {"category_id": 1},
        {"segmentation": {"size": [2, 3], "counts": "22"}},
        {"segmentation": {"size": [3, 2], "counts": [6]}},
        {"segmentation": [[0, 0, 1e9, 0, 1, 1]]},
    ],
)
def test_a_bad_annotation_is_named(tmp_path, damage):
    with pytest.raises(VineSegError, match=r"labels\.json, annotation 1: "):
        read(tmp_path, document(**damage))


@pytest.mark.parametrize(
    "content",
    [
        {"images": []},
        3,
        [],
        {**document(), "images": [{"id": 4, "file_name": "a", "height": 10**6, "width": 1}]},
    ],
)
def test_other_json_is_refused(tmp_path, content):
    with pytest.raises(VineSegError, match="not a COCO file"):
        read(tmp_path, content)


def labelled(name, found, **more):
    return LabelledImage(name, found.shape, objects_of(found, {"trunk": 1}), **more)
