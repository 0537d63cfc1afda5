"""pseudo-label, compare and adapt, on schedules just long enough to show that they work."""

import json
import subprocess
import sys

import numpy as np
import pytest

torch = pytest.importorskip("torch")

from safetensors.torch import load_file
from support.command import vine_seg
from support.projects import add, block, thing

from vine_seg_ros import Pipeline, VineSegError
from vine_seg_ros.core.fingerprint import fingerprint
from vine_seg_ros.datasets import rle
from vine_seg_ros.datasets.formats.reading import read_labels
from vine_seg_ros.datasets.import_labels import import_labels
from vine_seg_ros.datasets.project.history import FrameLabels
from vine_seg_ros.datasets.render_stills import render_stills
from vine_seg_ros.evaluation.views import shifted_views
from vine_seg_ros.geometry.boxes import box_iou
from vine_seg_ros.labelling.pseudo_labels.filter import MaskStatistics
from vine_seg_ros.networks.eln import SslEln
from vine_seg_ros.networks.stock import Stock
from vine_seg_ros.perception.runtimes.model_folder import file_of, shipped_model
from vine_seg_ros.training import ssl_eln
from vine_seg_ros.training.adapt import adapt
from vine_seg_ros.training.adapt.report import verdict
from vine_seg_ros.training.data.copy_paste import CopyPaste
from vine_seg_ros.training.data.posts import draw_post
from vine_seg_ros.training.data.segmenter import SegmenterBatches
from vine_seg_ros.training.export.graphs import export
from vine_seg_ros.training.settings import DECODERS, AdaptSettings


@pytest.fixture(scope="module")
def stills(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stills") / "stills"
    render_stills(folder, 6, (240, 320), seed=5)
    return folder


def test_the_filter_flags_few_pixels_and_three_contours():
    shape = 128, 128
    trunk, speck = block(59, 0, 69, 120, shape), block(0, 0, 2, 2, shape)
    masks = (
        trunk,
        trunk | speck,
        trunk & ~block(59, 0, 60, 1, shape),
        (trunk | speck) & ~block(62, 9, 64, 11, shape),
    )
    assert [MaskStatistics.of(each).flag for each in masks] == [
        "",
        "",
        "only 1199 pixels",
        "3 contours",
    ]


def test_the_original_loss_limits_never_train_a_weak_decoder_of_two_classes(stills, monkeypatch):
    torch.manual_seed(0)
    network = SslEln(False, 2)
    network.student.segmenter.load_state_dict(
        load_file(file_of(shipped_model(), "segmenter", "weights"))
    )
    crops, masks = map(
        torch.from_numpy, SegmenterBatches([read_labels(stills)])(np.random.default_rng(0), 16, 0)
    )
    batch = ssl_eln.Batch(crops, masks, crops, crops)
    ours = ssl_eln.ssl_eln_loss(network, batch)
    assert min(ours["weak 0"], ours["weak 1"]) > 0
    monkeypatch.setattr(ssl_eln, "LOSS_LIMITS", (20, 50))
    with torch.no_grad():
        network.errors.body[-1].bias -= 100  # it now trusts nothing
    original = ssl_eln.ssl_eln_loss(network, batch)
    assert [original[each] for each in ("weak 0", "weak 1", "pseudo", "contrast")] == [0] * 4


@pytest.mark.parametrize(
    ("teacher", "steps", "least_iou"),
    [("dropclick", 12, 0.55), ("ssl-eln", 40, 0.3), ("sam", 2, 0.3)],
)
def test_boxes_get_masks_as_proposals_with_flags(data, sam, tmp_path, teacher, steps, least_iou):
    source = data / "new_vineyard" / "camera_a.json"
    flags = (
        "--project",
        tmp_path,
        "--masks",
        data / "trunk_crops",
        "--teacher",
        teacher,
        "--steps",
        steps,
    )
    assert "27 masks in 9 frames" in vine_seg("pseudo-label", source, *flags)
    made, truth = read_labels(tmp_path, proposed=True), read_labels(source)
    pairs = [
        pair
        for a, b in zip(made.images, truth.images, strict=True)
        for pair in zip(a.objects, b.objects, strict=True)
    ]
    assert np.mean([rle.iou(a.mask, b.mask) if a.mask else 0 for a, b in pairs]) > least_iou
    assert all(a.state == "proposed" and a.box == b.box for a, b in pairs)
    assert any("pixels" in a.flag for a, _ in pairs)  # these vines are thin
    assert (tmp_path / "pseudo-label-filter.png").stat().st_size > 5000


@pytest.mark.parametrize(
    "name", [*(f"{each}_mobilenetv2" for each in DECODERS), "psp_efficientnet-b0"]
)
def test_every_stock_decoder_exports_a_graph_that_gives_its_answer(tmp_path, name):
    import onnxruntime

    network, crops = (
        Stock(name, False).eval(),
        np.random.default_rng(0).integers(0, 256, (3, 128, 128, 3), np.uint8),
    )
    export(tmp_path, "segmenter", network, crops[:2])
    (answer,) = onnxruntime.InferenceSession(file_of(tmp_path, "segmenter", "fp32")).run(
        None, {"images": crops}
    )
    np.testing.assert_allclose(answer, network(torch.from_numpy(crops)).detach(), atol=1e-3)


def test_compare_writes_a_table_a_plot_and_folders_that_run(stills, tmp_path, view):
    flags = "--out", tmp_path, "--steps", 2, "--batch-size", 4, "--only", "psp_mobilenetv2"
    assert "--hold-out" in vine_seg("compare", stills, *flags, fails=True)
    assert "| psp_mobilenetv2 | 0." in vine_seg("compare", stills, *flags, "--hold-out", "*5.*")
    assert (tmp_path / "plot.png").exists()
    assert len(Pipeline.load(tmp_path / "psp_mobilenetv2")(view.image)) > 0


def test_pasting_adds_labelled_objects(stills):
    copy_paste = CopyPaste([read_labels(stills)], ["trunk"], 640)
    window, rows, rng = (
        np.zeros((384, 384, 3), np.uint8),
        np.zeros((0, 5)),
        np.random.default_rng(0),
    )
    for _ in range(8):
        rows = copy_paste.paste(rng, window, rows, 1)
    assert len(rows) > 2
    assert (box_iou(rows[:, :4], rows[:, :4]) > 0).sum() == len(rows)
    for x1, y1, x2, y2, _ in rows.astype(int):
        assert window[y1:y2, x1:x2].any()
        window[y1:y2, x1:x2] = 0
    assert not window.any()


def test_posts_are_drawn_beside_trunks_and_hide_none():
    window, rng = np.zeros((384, 384, 3), np.uint8), np.random.default_rng(0)
    trunk, drawn = np.array([[180, 100, 200, 300]]), 0
    for _ in range(60):
        draw_post(rng, window, trunk, 1)
        assert window[100:300, 180:200].any(2).mean() < 0.3
        drawn += window.any()
        window[:] = 0
    assert drawn > 40


def test_a_shifted_view_keeps_its_labels_on_their_objects(data):
    image = read_labels(data / "new_vineyard" / "camera_a.json").images[0]
    for _, objects in shifted_views([image], 4):
        for before, after in zip(image.objects, objects, strict=True):
            assert after.box == pytest.approx(rle.box_of(after.mask), abs=2)
            assert after.box != before.box


def test_adapt_says_how_many_frames_it_needs_and_trains_on_no_neighbour_of_a_held_out_one(project):
    def label(seed, **state):
        project.edit(
            add(project, seed),
            FrameLabels((thing(block(0, 0, 5, 9), project.class_id("trunk")),), **state),
        )

    for seed in (0, 10, 20):
        label(seed, state="reviewed")
    with pytest.raises(VineSegError, match="review 2 more"):
        adapt._frames(project, 0.5)
    for seed in (30, 40):
        label(seed, state="reviewed")
    for seed, confidence in ((5, 0.9), (6, 0.2), (41, 0.9)):
        label(seed, state="proposed", confidence=confidence)
    names = [[each.name[:-4] for each in part.images] for part in adapt._frames(project, 0.5)]
    assert names == [["0", "10", "20", "30"], ["5"], ["40"]]


def test_the_verdict_says_when_nothing_was_gained():
    before = {"F1": 0.8, "mask IoU": 0.6}
    assert "no better" in verdict(before, {"F1": 0.805, "mask IoU": 0.5})
    assert "not clearly" in verdict(before, {"F1": 0.9, "mask IoU": 0.5})
    assert "is better" in verdict(before, {"F1": 0.9, "mask IoU": 0.6})


@pytest.mark.parametrize(
    ("run", "reason"), [("0a1b2c3d", "an earlier release"), ("0a1b2c3d" * 2, "labels have changed")]
)
def test_adapt_says_why_it_does_not_resume(tmp_path, caplog, run, reason):
    work, other = tmp_path / f"adapting-{fingerprint()}", tmp_path / f"adapting-{run}"
    work.mkdir()
    other.mkdir()
    adapt._delete_other_checkpoints(work)
    assert list(tmp_path.iterdir()) == [work]
    assert reason in caplog.text


def test_an_adapted_folder_appears_whole_and_runs_without_torch(stills, tmp_path, monkeypatch):
    def interrupt(done, *_):
        if done == 3:
            raise KeyboardInterrupt

    monkeypatch.setattr(adapt, "RENDERED", 2)
    import_labels(tmp_path / "p", stills)
    out, settings = tmp_path / "model", AdaptSettings(2, 2)
    with pytest.raises(VineSegError, match="would be lost"):
        adapt.adapt(tmp_path / "p", stills, settings)
    with pytest.raises(KeyboardInterrupt):
        adapt.adapt(tmp_path / "p", out, settings, interrupt)
    assert not out.exists()
    report = adapt.adapt(tmp_path / "p", out, settings)
    assert "| recall |" in report
    assert (out / "report" / "held-out-0.jpg").exists()
    assert f"{json.loads((out / 'manifest.json').read_text())['confidence']:.2f} |" in report
    assert not list((tmp_path / "p").glob("adapting-*"))
    script = (
        "import sys; sys.modules['torch'] = None; from vine_seg_ros.cli.main import main; main()"
    )
    subprocess.run(
        [sys.executable, "-c", script, "segment", stills, "--model", out, "--out", tmp_path / "o"],
        check=True,
    )
    assert read_labels(tmp_path / "o").images[0].objects
