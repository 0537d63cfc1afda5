import json
import struct
import zlib
from base64 import b64encode

import cv2
import numpy as np
import PIL.Image
import pytest
from hypothesis import given
from hypothesis.extra.numpy import array_shapes, arrays
from pycocotools.coco import COCO
from support.command import instances, vine_seg
from support.projects import SHAPE, add, block, coco_folder, picture, thing

from vine_seg_ros import VineSegError
from vine_seg_ros.core.images import read_image, write_image
from vine_seg_ros.datasets import rle
from vine_seg_ros.datasets.export_labels import export_labels
from vine_seg_ros.datasets.formats.reading import read_labels
from vine_seg_ros.datasets.import_labels import import_labels
from vine_seg_ros.datasets.outlines import joined, outlines
from vine_seg_ros.datasets.project.history import FrameLabels
from vine_seg_ros.datasets.project.project import Project
from vine_seg_ros.datasets.settings import ExportSettings
from vine_seg_ros.evaluation.evaluate import evaluate, read_both

MASKS = arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=16)).filter(np.any)
RING = block(0, 0, 10, 10) & ~block(3, 3, 7, 7)
CUT_BY_A_HOSE = block(20, 2, 24, 28) & ~block(0, 14, 40, 16)
SLIVER = block(39, 26, 40, 30)
CLASSES = {0: "bunch", 7: "trunk"}
AWKWARD = {0: [(0, RING), (7, CUT_BY_A_HOSE), (7, SLIVER)], 1: []}


def export(project, out, kind, **more):
    return export_labels(project, out, ExportSettings(kind, **more))


def content(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def objects_in(labels):
    return [[(o.category, o.box, o.mask) for o in image.objects] for image in labels.images]


@pytest.fixture
def awkward(project, tmp_path):
    import_labels(project.folder, coco_folder(tmp_path / "source", AWKWARD, CLASSES))
    return project


@given(MASKS)
def test_any_mask_passes_through_the_store_and_coco_exactly(tmp_path_factory, mask):
    folder = tmp_path_factory.mktemp("trip")
    with Project.open(folder / "first", create=True) as first:
        labels = FrameLabels((thing(mask, first.class_id("trunk")),), "reviewed")
        first.edit(add(first, 0, shape=mask.shape), labels)
        export(first, folder / "coco", "coco")
    import_labels(folder / "second", folder / "coco")
    (back,) = read_labels(folder / "second").images[0].objects
    assert (rle.decode(back.mask) == mask).all()


@given(MASKS)
def test_any_mask_is_one_polygon_exactly(mask):
    parts, holes = outlines((mask, 0, 0))
    polygon = joined(parts + holes).ravel().tolist()
    assert (rle.decode(rle.from_coco([polygon], mask.shape)) == mask).all()


@pytest.mark.parametrize("kind", ["coco", "yolo", "labelme", "masks", "voc", "yolo-boxes"])
def test_objects_and_class_ids_survive_a_round_trip_or_the_loss_is_named(awkward, tmp_path, kind):
    lost = export(awkward, tmp_path / "a", kind).lost
    export(awkward, tmp_path / "b", kind)
    assert content(tmp_path / "a") == content(tmp_path / "b")
    import_labels(tmp_path / "again", tmp_path / "a")
    before, after = read_labels(awkward.folder), read_labels(tmp_path / "again")
    assert after.categories == CLASSES
    for ours, theirs in zip(*(objects_in(each)[0] for each in (before, after)), strict=True):
        assert theirs[0] == ours[0]
        assert theirs[1] == pytest.approx(ours[1], abs=1e-3)
        assert theirs[2] == (None if kind in ("voc", "yolo-boxes") else ours[2])
    assert [len(each.objects) for each in after.images] == [3, 0]
    assert sum(lost.values()) == {"yolo": 2, "voc": 3, "yolo-boxes": 3}.get(kind, 0)


def test_pycocotools_sees_the_same_objects(awkward, tmp_path):
    export(awkward, tmp_path / "out", "coco")
    coco = COCO(tmp_path / "out" / "instances.json")
    for entry, (category, mask) in zip(coco.anns.values(), AWKWARD[0], strict=True):
        assert (coco.annToMask(entry) == mask).all()
        assert (entry["category_id"], entry["area"]) == (category, mask.sum())
    assert coco.anns[1]["area"] == 84


@pytest.mark.parametrize("kind", ["yolo", "yolo-boxes"])
def test_ultralytics_sees_the_same_objects(awkward, tmp_path, ultralytics, kind):
    export(awkward, tmp_path / "out", kind)
    seen = json.loads(
        ultralytics("load_with_ultralytics.py", tmp_path / "out", kind).splitlines()[-1]
    )
    assert seen["classes"] == [["bunch", "trunk", "trunk"], []]
    boxes = [thing(mask).box for _, mask in AWKWARD[0]]
    np.testing.assert_allclose(seen["boxes"][0], boxes, atol=1e-2)
    assert seen["polygons"] == [3 * (kind == "yolo"), 0]


def test_adding_a_class_changes_no_id(awkward, tmp_path):
    more = coco_folder(tmp_path / "more", {5: [(0, RING), (3, SLIVER)]}, {0: "post", 3: "Trunk"})
    import_labels(awkward.folder, more)
    assert awkward.classes() == {0: "bunch", 7: "trunk", 8: "post"}
    assert [each.category for each in awkward.read(3)[1].objects] == [8, 7]


def test_crops_and_bags_are_written_and_read_again(awkward, tmp_path):
    export(awkward, tmp_path / "crops", "crops")
    crops = read_labels(tmp_path / "crops").images
    assert [each.shape for each in crops] == [(128, 128)] * 3
    assert rle.area(crops[0].objects[0].mask) / 128**2 == pytest.approx(0.84, abs=0.05)
    vine_seg("export", "--project", awkward.folder, "--format", "bag", "--out", tmp_path / "bag")
    assert "2 were there already" in vine_seg(
        "collect", tmp_path / "bag", "--project", awkward.folder
    )


def test_an_export_replaces_only_an_untouched_export(awkward, tmp_path):
    for kind in ("voc", "labelme"):
        export(awkward, tmp_path / "out", kind)
    assert not (tmp_path / "out" / "Annotations").exists()
    (tmp_path / "out" / "1.json").write_text("a night's work")
    for out in (tmp_path / "out", tmp_path / "source", awkward.folder):
        before = content(out)
        with pytest.raises(VineSegError, match="would be lost"):
            export(awkward, out, "labelme")
        assert content(out) == before


def test_proposals_leave_only_when_asked_and_return_as_proposals(awkward, tmp_path):
    proposal = thing(RING, 7, state="proposed")
    awkward.propose(awkward.entry(add(awkward, 5)), FrameLabels((proposal,)))
    assert export(awkward, tmp_path / "out", "coco").frames == 2
    assert export(awkward, tmp_path / "out", "coco", include_proposed=True).frames == 3
    import_labels(tmp_path / "again", tmp_path / "out")
    assert len(read_labels(tmp_path / "again").images) == 2


def test_a_partly_labelled_frame_never_says_that_the_rest_is_background(awkward, tmp_path):
    predicted = coco_folder(tmp_path / "predicted", AWKWARD, CLASSES)
    awkward.edit(1, FrameLabels((thing(SLIVER, 7),), "reviewed", partial=True))
    assert evaluate(*read_both(predicted, awkward.folder))["mask_ap50"] == pytest.approx(1)
    result = export(awkward, tmp_path / "out", "yolo")
    assert result.frames == 1
    assert "partly labelled" in next(iter(result.lost))


def test_an_import_adds_and_counts_but_takes_nothing_away(awkward, tmp_path):
    before = objects_in(read_labels(awkward.folder))
    again = import_labels(awkward.folder, tmp_path / "source")
    assert (again.added, again.matched, again.remarks) == (0, 2, {})

    elsewhere = coco_folder(tmp_path / "elsewhere", {8: [(1, RING)]}, with_images=False)
    with pytest.raises(VineSegError, match="1 images are neither"):
        import_labels(awkward.folder, elsewhere)
    assert objects_in(read_labels(awkward.folder)) == before

    masks = {0: [(0, block(0, 0, 10, 10)), (7, block(30, 0, 33, 9))], 9: []}
    changed = coco_folder(tmp_path / "changed", masks, CLASSES, with_images=False)
    said = vine_seg("import", changed, "--project", awkward.folder)
    assert all(each in said for each in ("1 matched", "1 objects differ", "1 images are neither"))
    assert objects_in(read_labels(awkward.folder))[0][:3] == before[0]
    assert len(awkward.read(1)[1].objects) == 4
    import_labels(awkward.folder, changed, replacing=True)
    assert len(awkward.read(1)[1].objects) == 2
    assert len(awkward.step(1, -1)[1].objects) == 4


def test_todays_frames_join_last_nights_labels(awkward, tmp_path):
    with Project.open(tmp_path / "robot", create=True) as robot:
        guess = FrameLabels((thing(SLIVER, robot.class_id("trunk"), state="proposed"),))
        for seed in (1, 5):
            robot.propose(robot.entry(add(robot, seed)), guess)
        add(robot, 6, "0.png", stamp_ns=17)
    import_labels(awkward.folder, tmp_path / "robot")
    states = [(each.state, each.stamp_ns) for each in awkward.entries()]
    assert states == [("reviewed", None), ("reviewed", None), ("proposed", None), ("waiting", 17)]
    assert awkward.read(2)[1].objects == ()
    assert awkward.read(3)[1].objects[0].category == 7


def test_yolo_texts_without_images_label_only_the_frames_that_they_name(project, tmp_path):
    add(project, 0), add(project, 1), add(project, 2)
    (tmp_path / "texts").mkdir()
    (tmp_path / "texts" / "0.txt").write_bytes(b"\xef\xbb\xbf0 0.5 0.5 0.5 0.2 0.9\r\n\r\n")
    (tmp_path / "texts" / "1.txt").touch()
    import_labels(project.folder, tmp_path / "texts")
    assert [each.state for each in project.entries()] == ["reviewed", "reviewed", "waiting"]
    assert project.read(1)[1].objects[0].box == pytest.approx((10, 12, 30, 18))


def voc(folder, *boxes, prologue="", name="trunk"):
    corners = "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>"
    objects = "".join(
        f"<object><name>{name}</name><bndbox>{corners.format(*box)}</bndbox></object>"
        for box in boxes
    )
    write_image(folder / "a.png", picture(0, (60, 60)))
    (folder / "a.xml").write_text(
        f"{prologue}<annotation><filename>old name.jpg</filename>{objects}</annotation>"
    )
    return folder


def test_voc_counts_from_one_and_is_never_negative(tmp_path):
    (image,) = read_labels(voc(tmp_path, (1, 1, 10, 10), (0, 2, 45.7, 9))).images
    assert [each.box for each in image.objects] == [(0, 0, 10, 10), (0, 1, 45.7, 9)]
    assert (image.shape, image.path.name) == ((60, 60), "a.png")


def test_a_bad_record_is_named_and_nothing_is_imported(tmp_path):
    with pytest.raises(VineSegError, match=r"a.xml, object 2: bndbox/xmax .* '4,5'"):
        import_labels(tmp_path / "p", voc(tmp_path / "v", (1, 1, 5, 5), (1, 1, "4,5", 5)))
    assert not (tmp_path / "p").exists()


def test_xml_entities_are_not_expanded(tmp_path):
    voc(tmp_path, (1, 1, 5, 5), prologue='<!DOCTYPE a [<!ENTITY e "vine">]>', name="&e;")
    with pytest.raises(VineSegError, match="entities"):
        read_labels(tmp_path)


def test_a_file_name_cannot_lead_outside(tmp_path):
    source = coco_folder(tmp_path / "a" / "source", {0: [(1, RING)]})
    (source / "0.png").rename(tmp_path / "0.png")
    text = (source / "instances.json").read_text()
    (source / "instances.json").write_text(text.replace("0.png", "../../0.png"))
    before = content(tmp_path)
    import_labels(tmp_path / "a" / "project", source)
    vine_seg(
        "export",
        "--project",
        tmp_path / "a/project",
        "--format",
        "labelme",
        "--out",
        tmp_path / "a/out",
    )
    new = set(content(tmp_path)) - set(before)
    assert {path.parts[:2] for path in new} == {("a", "project"), ("a", "out")}


def test_a_huge_declared_size_is_refused_before_it_is_allocated(tmp_path):
    png = bytearray(cv2.imencode(".png", picture(0))[1].tobytes())
    png[16:24] = struct.pack(">II", 30_000, 30_000)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    (tmp_path / "a.png").write_bytes(png)
    with pytest.raises(VineSegError, match="limit"):
        read_image(tmp_path / "a.png")
    (tmp_path / "a.json").write_text('{"shapes": [], "imageHeight": 99999, "imageWidth": 99999}')
    with pytest.raises(VineSegError, match=r"a.json: .*16384"):
        read_labels(tmp_path / "a.json")


def test_a_sideways_jpeg_is_stored_and_exported_upright(tmp_path):
    exif = PIL.Image.Exif()
    exif[0x0112] = 6
    (tmp_path / "yolo").mkdir()
    PIL.Image.fromarray(picture(0, (20, 40))).save(tmp_path / "yolo" / "a.jpg", exif=exif)
    (tmp_path / "yolo" / "a.txt").write_text("0 0.5 0.5 1 1")
    vine_seg("import", tmp_path / "yolo", "--project", tmp_path / "p")
    vine_seg("export", "--project", tmp_path / "p", "--format", "coco", "--out", tmp_path / "out")
    (image,) = instances(tmp_path / "out")["images"]
    assert (image["width"], image["height"]) == (20, 40)
    assert PIL.Image.open(tmp_path / "out" / "images" / image["file_name"]).size == (20, 40)


def test_labelme_shapes_join_by_group_and_the_image_may_be_inside(tmp_path):
    def shape(kind, points, group=None):
        return {"label": "vine", "shape_type": kind, "points": points, "group_id": group}

    shapes = [
        shape("polygon", [[0, 0], [4, 0], [4, 4], [0, 4]], 1),
        shape("rectangle", [[30, 20], [20, 10]]),
        shape("polygon", [[0, 6], [4, 6], [4, 9], [0, 9]], 1),
        shape("circle", [[20, 20], [25, 20]]),
        shape("point", [[1, 1]]),
    ]
    inside = b64encode(cv2.imencode(".png", picture(0))[1]).decode()
    document = {"shapes": shapes, "imageData": inside, "imageHeight": 30, "imageWidth": 40}
    (tmp_path / "a.json").write_text(json.dumps(document))
    assert "1 shapes without an area" in vine_seg("import", tmp_path, "--project", tmp_path / "p")
    (image,) = read_labels(tmp_path / "p").images
    assert [each.box for each in image.objects] == [
        (0, 0, 4, 9),
        (20, 10, 30, 20),
        (15, 15, 25, 25),
    ]
    assert rle.area(image.objects[0].mask) == 28
    assert (read_image(image.path) == picture(0)).all()


@pytest.mark.parametrize(
    ("name", "values", "objects"),
    [
        ("a.png", (255, 255, 255), 3),
        ("a_mask.PNG", (1, 1, 1), 3),
        ("a.jpg", (255, 255, 255), 3),
        ("a.png", (1, 2, 2), 2),
        ("a.png", (100, 255, 255), 2),
        ("a.png", ((0, 0, 128), (0, 128, 0), (0, 128, 0)), 2),
    ],
)
def test_a_mask_image_holds_an_object_for_each_value_or_else_each_part(
    tmp_path, name, values, objects
):
    mask = np.zeros((*SHAPE, 3), np.uint8)
    mask[2:9, 2:9], mask[2:12, 20:26], mask[18:28, 20:26] = values
    write_image(tmp_path / "images" / "a.jpg", picture(0))
    write_image(tmp_path / "images" / "unlabelled.jpg", picture(1))
    write_image(tmp_path / "masks" / name, mask)
    labels = read_labels(tmp_path)
    assert len(labels.images[0].objects) == objects
    assert sum(rle.area(each.mask) for each in labels.images[0].objects) == 169
    assert labels.skipped == {"images without a mask": 1}


def test_real_labels_pass_through_a_project_unchanged(data, tmp_path):
    source = data / "plants" / "train5.json"
    import_labels(tmp_path / "p", source)
    for kind in ("coco", "yolo", "labelme"):
        vine_seg("export", "--project", tmp_path / "p", "--format", kind, "--out", tmp_path / kind)
        masks = [
            sorted(
                each.mask["counts"] for image in read_labels(path).images for each in image.objects
            )
            for path in (source, tmp_path / kind)
        ]
        assert masks[0] == masks[1]
