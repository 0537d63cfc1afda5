"""A model folder of format 1 still runs, and can be trained further."""

import json
from dataclasses import replace

import numpy as np
import pytest

torch = pytest.importorskip("torch")

from support.command import vine_seg

from vine_seg_ros import Pipeline
from vine_seg_ros.datasets.render_stills import render_stills
from vine_seg_ros.networks.detector import Detector
from vine_seg_ros.networks.segmenter import Segmenter
from vine_seg_ros.perception.runtimes import loading
from vine_seg_ros.perception.runtimes.model_folder import ModelFolder
from vine_seg_ros.perception.runtimes.settings import RuntimeSettings
from vine_seg_ros.training.export.graphs import export

MANIFEST = {
    "format": 1,
    "classes": ["bunch", "trunk"],
    "input_size": 640,
    "confidence": 0.005,
    "int8": [],
}
# Of the released weights: the number of tensors, and the sum of their sizes.
RELEASED = {"detector": (334, 1186956), "segmenter": (284, 579503)}


def released_networks(classes):
    torch.manual_seed(0)
    return {"detector": Detector(classes, width=48), "segmenter": Segmenter(square=True)}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("format_1"), np.random.default_rng(0)
    for name, network in released_networks(2).items():
        probe = rng.integers(0, 256, (1, 128, 128, 3), np.uint8)
        network(torch.from_numpy(np.concatenate([probe, probe // 2])))  # moves the batch norms
        export(folder, name, network.eval(), probe)
    (folder / "manifest.json").write_text(json.dumps(MANIFEST))
    return folder


def test_the_released_architectures_are_as_they_were():
    for name, network in released_networks(1).items():
        tensors = network.state_dict().values()
        assert (len(tensors), sum(each.numel() for each in tensors)) == RELEASED[name]


@pytest.mark.parametrize("runtime", ["onnxruntime", "openvino", "torch"])
def test_it_runs_with_all_its_classes_and_whole_crops(folder, view, runtime):
    pipeline = Pipeline.load(folder, runtime)
    assert (pipeline.classes, pipeline.manifest.crop_widths) == (("bunch", "trunk"), (128,))
    found = pipeline(view.image)
    assert len(found)
    assert all(each is not None for each in found.patches)


@pytest.mark.parametrize(("vnni", "offered"), [(True, True), (False, False)])
def test_its_int8_graphs_are_offered_only_where_they_do_not_overflow(
    folder, monkeypatch, vnni, offered
):
    opened = ModelFolder.open(folder)
    opened = replace(opened, manifest=replace(opened.manifest, int8=("detector",)))
    monkeypatch.setattr(loading, "has_any", lambda *_: vnni)
    monkeypatch.setattr(loading, "choose", lambda _, graphs, *__: graphs("onnxruntime"))
    assert ("int8" in loading.load_network(opened, "detector", RuntimeSettings())) == offered


def test_training_goes_on_from_it(folder, tmp_path):
    render_stills(tmp_path / "stills", 2, (240, 320), seed=3)
    flags = "--start-from", folder, "--out", tmp_path / "model", "--steps", 2, "--batch-size", 2
    vine_seg("train", "segmenter", tmp_path / "stills", *flags)
    manifest = ModelFolder.open(tmp_path / "model").manifest
    assert (manifest.default_classes, manifest.crop_widths) == (("bunch", "trunk"), (128,))
    assert manifest.needs_vnni == ("detector",)
