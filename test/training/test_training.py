import json
import shutil

import numpy as np
import pytest

torch = pytest.importorskip("torch")

import onnx
import onnxruntime
from safetensors.torch import load_file
from support.command import vine_seg

from vine_seg_ros import Pipeline, VineSegError
from vine_seg_ros.datasets.formats.reading import read_labels
from vine_seg_ros.datasets.render_stills import render_stills
from vine_seg_ros.networks.blocks import Encoder
from vine_seg_ros.perception.runtimes.model_folder import NETWORKS, shipped_model
from vine_seg_ros.perception.runtimes.probe import Probe
from vine_seg_ros.training import loop
from vine_seg_ros.training.data.detector import DetectorBatches
from vine_seg_ros.training.data.splits import split
from vine_seg_ros.training.export.equalise import equalise
from vine_seg_ros.training.export.rounding import round_weights
from vine_seg_ros.training.export.stem import widen_stem
from vine_seg_ros.training.fitting import train_network
from vine_seg_ros.training.losses import Cells, assign
from vine_seg_ros.training.settings import TrainSettings


@pytest.fixture(scope="module")
def stills(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stills")
    render_stills(folder, 4, (240, 320), seed=3)
    return folder


def test_both_networks_train_into_one_folder_that_runs(stills, tmp_path, view):
    flags = [
        "--out",
        tmp_path,
        "--steps",
        3,
        "--batch-size",
        2,
        "--start-from",
        "shipped",
        "--hold-out",
        "00003.jpg",
    ]
    assert "box_ap50" in vine_seg("train", "detector", stills, *flags)
    detector = (tmp_path / "detector.onnx").read_bytes()
    assert "mask_iou" in vine_seg("train", "segmenter", stills, *flags)
    assert (
        (tmp_path / "detector.onnx").read_bytes()
        == detector
        != (shipped_model() / "detector.onnx").read_bytes()
    )
    assert Pipeline.load(tmp_path)(view.image).label_image().any()
    assert {path.name for path in tmp_path.glob("*.*")} == {
        path.name for path in shipped_model().glob("*.*")
    } - {"README.md"}
    for name in NETWORKS:
        assert all(
            (tmp_path / "training" / f"{name}-{end}").stat().st_size
            for end in ("curves.png", "predictions.jpg")
        )
    assert "other data or settings" in vine_seg(
        "train", "detector", stills, *flags, "--seed", 1, fails=True
    )


def test_a_finished_model_is_not_trained_over(stills, tmp_path):
    model = shutil.copytree(shipped_model(), tmp_path / "model")
    assert "would be lost" in vine_seg("train", "detector", stills, "--out", model, fails=True)


@pytest.mark.parametrize("name", NETWORKS)
def test_the_loss_falls(stills, tmp_path, name):
    settings = TrainSettings(
        steps=30, batch_size=2 if name == "detector" else 8, start_from="random"
    )
    history = train_network(
        name, [read_labels(stills)], settings, tmp_path / "run.pt", lambda *_: None
    ).history
    losses = [sum(step.values()) for step in history]
    assert np.median(losses[-8:]) < 0.9 * np.median(losses[:4])


@pytest.mark.skipif(torch.cuda.is_available(), reason="cuDNN is not deterministic")
def test_a_resumed_run_ends_with_the_same_weights(stills, tmp_path, monkeypatch):
    def train(checkpoint, stop_at=None):
        def on_step(step, total, loss):
            steps.append(step)
            if step == stop_at:
                raise KeyboardInterrupt

        settings = TrainSettings(steps=4, batch_size=2, start_from="random")
        return train_network(
            "segmenter", [read_labels(stills)], settings, tmp_path / checkpoint, on_step
        ).network.state_dict()

    steps = []
    monkeypatch.setattr(loop, "SECONDS_BETWEEN_CHECKPOINTS", 0)
    with pytest.raises(KeyboardInterrupt):
        train("stopped.pt", stop_at=2)
    resumed, straight = train("stopped.pt"), train("straight.pt")
    assert steps == [1, 2, 3, 4] * 2
    assert all(torch.equal(resumed[key], straight[key]) for key in straight)


def test_raw_pixels_give_the_features_of_imagenet_normalisation(monkeypatch):
    import timm

    source = timm.create_model("mobilenetv2_100.ra_in1k").eval()
    pixels = torch.randint(0, 256, (1, 32, 32, 3), dtype=torch.uint8)
    mean, std = (torch.tensor(source.pretrained_cfg[key]) for key in ("mean", "std"))
    expected = source.blocks[0](
        source.bn1(source.conv_stem(((pixels.flip(3) / 255 - mean) / std).permute(0, 3, 1, 2)))
    )
    monkeypatch.setattr(timm, "create_model", lambda *_, **__: source)
    (found,) = Encoder("", (0,), pretrained=False).eval()(pixels)
    assert torch.allclose(found[..., 2:-1, 2:-1], expected[..., 2:-1, 2:-1], atol=1e-3)


def test_augmented_boxes_stay_on_their_objects(tmp_path, monkeypatch):
    import cv2

    image = np.zeros((300, 400, 3), np.uint8)
    image[60:220, 90:150] = 255
    cv2.imwrite(str(tmp_path / "a.png"), image)
    (tmp_path / "a.txt").write_text(f"0 {120 / 400} {140 / 300} {60 / 400} {160 / 300}")
    for change in ("relight", "cast_shadow"):
        monkeypatch.setattr(f"vine_seg_ros.training.data.detector.{change}", lambda _, image: image)
    images, targets, _ = DetectorBatches([read_labels(tmp_path)], ["trunk"])(
        np.random.default_rng(0), 24, 1.0
    )
    for image, (row,) in zip(images, targets, strict=True):
        x, y, width, height = cv2.boundingRect((image[..., 0] > 127).astype(np.uint8))
        assert row == pytest.approx([x, y, x + width, y + height, 0], abs=1)


def test_a_trunk_thinner_than_a_cell_still_gets_cells():
    centres = torch.cartesian_prod(torch.arange(8.0), torch.arange(8.0)) * 8 + 4
    boxes = torch.cat([centres - 8, centres + 8], 1)
    cells = Cells(centres, boxes[None], torch.full((1, 64, 1), -2.0))
    _, (quality,) = assign(cells, torch.tensor([[[15.0, 8, 17, 40, 0], [-1] * 5]]))
    assert set(centres[quality > 0, 0].tolist()) == {12, 20}
    assert (quality.view(8, 8)[1:3, 1:5] > 0).all()  # every cell along the trunk


def test_what_measures_is_never_trained_on(data):
    boxes = split([read_labels(data / "trunk_boxes")] * 2, [])
    assert (
        [len(each.images) for each in boxes.train],
        [len(each.images) for each in boxes.held_out],
    ) == ([631, 631], [51])
    crops = read_labels(data / "trunk_crops")
    assert {each.group for each in split([crops], ["*_stones"]).train[0].images} == {
        "dark_green",
        "bright_grass",
        "grey_blur",
    }
    with pytest.raises(VineSegError, match="matches no scene"):
        split([crops], ["red_stone"])


def test_the_shipped_graphs_are_single_files_that_tensorrt_8_6_documents():
    assert sum(path.stat().st_size for path in shipped_model().iterdir()) < 25e6
    assert json.loads((shipped_model() / "manifest.json").read_text())["format"] == 2
    for path in shipped_model().glob("*.onnx"):
        graph = onnx.load(path, load_external_data=False)
        assert {each.domain: each.version for each in graph.opset_import}[""] == 17
        assert not any(each.external_data for each in graph.graph.initializer)
        assert graph.graph.input[0].type.tensor_type.elem_type == onnx.TensorProto.UINT8
        assert "int8" in path.name or graph.graph.node[0].op_type == "Cast"


@pytest.mark.parametrize("name", NETWORKS)
def test_the_rewrites_for_int8_leave_a_graphs_output_as_it_is(name):
    probe = Probe.read(shipped_model() / f"{name}.probe.npz")
    graph = onnx.load(shipped_model() / f"{name}.onnx")
    original = graph.SerializeToString()
    equalise(graph, [probe.batch])
    assert graph.SerializeToString() != original
    widen_stem(graph.graph)
    session = onnxruntime.InferenceSession(graph.SerializeToString())
    assert probe.deviation(session.run(None, {"images": probe.batch})[0]) < 1e-4


def test_a_finished_run_is_blended_anew_with_the_model_it_started_from(stills, tmp_path):
    def weights(blend):
        settings = TrainSettings(steps=2, batch_size=2, start_from="shipped", blend=blend)
        trained = train_network(
            "segmenter", [read_labels(stills)], settings, tmp_path / "run.pt", lambda *_: None
        )
        return trained.network.head.weight

    start, end = load_file(shipped_model() / "segmenter.safetensors")["head.weight"], weights(0)
    assert not torch.equal(start, end)
    assert torch.allclose(weights(0.25), 0.25 * start + 0.75 * end, atol=1e-7)


def test_biases_are_corrected_for_the_images_that_calibrate():
    probe = Probe.read(shipped_model() / "detector.probe.npz")
    deviations = []
    for batch in (probe.batch, 255 - probe.batch[:, :32, :32] // 64):  # like the input, and unlike
        graph = onnx.load(shipped_model() / "detector.onnx")
        round_weights(graph, [batch], ())
        session = onnxruntime.InferenceSession(graph.SerializeToString())
        deviations.append(probe.deviation(session.run(None, {"images": probe.batch})[0]))
    assert 0 < deviations[0] < deviations[1]
