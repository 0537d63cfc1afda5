import importlib.util
import json
import shutil

import pytest

from vine_seg_ros import Pipeline, VineSegError
from vine_seg_ros.core.machine import jetson
from vine_seg_ros.perception.runtimes import selection
from vine_seg_ros.perception.runtimes.model_folder import FORMAT, shipped_model
from vine_seg_ros.perception.runtimes.probe import Probe
from vine_seg_ros.perception.settings import ModelSettings

needs_no_gpu = pytest.mark.skipif(selection.has_gpu(), reason="this machine has a GPU")


@pytest.fixture
def model(tmp_path):
    return shutil.copytree(shipped_model(), tmp_path / "model")


def edit_manifest(model, **fields):
    path = model / "manifest.json"
    path.write_text(json.dumps({**json.loads(path.read_text()), **fields}))


@needs_no_gpu
@pytest.mark.parametrize("runtime", ["tensorrt", "onnxruntime-cuda"])
def test_a_gpu_runtime_without_a_gpu_is_an_error(runtime):
    with pytest.raises(VineSegError, match=f"cannot run the detector:\n  {runtime}: "):
        Pipeline.load(runtime=runtime)


@needs_no_gpu
def test_a_jetson_on_its_cpu_warns_with_the_fix(monkeypatch, tmp_path, caplog):
    monkeypatch.setattr(jetson, "RELEASE_FILE", tmp_path)
    caplog.set_level("INFO")
    loaded = Pipeline.load()
    assert "python3-libnvinfer" in caplog.records[0].message
    assert caplog.records[0].levelname == "WARNING"
    assert f"runs on {loaded.runtime}" in caplog.text


@pytest.mark.parametrize(
    ("runtime", "error", "remedy"),
    [
        ("tensorrt", ImportError("libnvdla_compiler.so: cannot open"), "nvidia-l4t-dla-compiler"),
        ("tensorrt", ModuleNotFoundError(name="tensorrt"), "python3-libnvinfer"),
        ("tensorrt", ModuleNotFoundError(name="cuda.bindings"), "scripts/setup &&"),
        ("onnxruntime", ModuleNotFoundError(name="onnxruntime"), "scripts/setup &&"),
        ("torch", ModuleNotFoundError(name="torch"), "scripts/setup --torch"),
    ],
)
def test_a_runtime_that_a_jetson_lacks_gets_a_remedy_without_pip(
    monkeypatch, tmp_path, runtime, error, remedy
):
    def open_network(*arguments):
        raise error

    monkeypatch.setattr(jetson, "RELEASE_FILE", tmp_path)
    monkeypatch.setattr(selection, "open_network", open_network)
    with pytest.raises(VineSegError, match=remedy) as raised:
        Pipeline.load(runtime=runtime)
    assert "pip" not in str(raised.value)


@needs_no_gpu
@pytest.mark.parametrize(
    ("fast", "accurate", "expected"),
    [(True, True, "int8"), (False, True, "fp32"), (True, False, "fp32")],
)
def test_int8_is_the_default_only_where_it_is_fast_and_accurate(
    monkeypatch, model, fast, accurate, expected
):
    monkeypatch.setattr(selection, "has_any", lambda *features: fast)
    edit_manifest(model, int8=["detector", "segmenter"] if accurate else [])
    assert Pipeline.load(model).runtime.split()[1:] == [expected]


def test_a_network_that_misses_its_probe_is_not_used(model):
    probe = Probe.read(model / "detector.probe.npz")
    probe.expected[:, 4] = 0.5  # scores alone, which are small beside the reaches
    probe.write(model / "detector.probe.npz")
    with pytest.raises(VineSegError, match="off the stored one"):
        Pipeline.load(model)


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"format": FORMAT + 1}, "upgrade"),
        ({"classes": "trunk"}, "list of names"),
        ({"input_size": 10**9}, "input_size"),
        ({"confidence": "high"}, "damaged"),
    ],
)
def test_a_bad_manifest_is_explained(model, fields, reason):
    edit_manifest(model, **fields)
    with pytest.raises(VineSegError, match=reason):
        Pipeline.load(model)


@pytest.mark.parametrize("pattern", ["manifest.json", "segmenter.probe.npz", "detector*.onnx"])
def test_a_cut_file_is_explained(model, pattern):
    for path in model.glob(pattern):
        path.write_bytes(path.read_bytes()[:50])
    with pytest.raises(VineSegError, match=r"damaged|cannot run"):
        Pipeline.load(model)


def test_openvino_keeps_what_it_compiles_and_does_without_a_damaged_or_unwritable_cache(
    tmp_path, view
):
    if not importlib.util.find_spec("openvino"):
        pytest.skip("no OpenVINO")

    def labels(cache):
        settings = ModelSettings(runtime="openvino", engine_cache=str(cache))
        return Pipeline(settings)(view.image).label_image()

    expected = labels(tmp_path)
    first, *_, second = sorted(tmp_path.iterdir())
    kept = second.stat().st_mtime_ns
    first.write_bytes(first.read_bytes()[:-1000])
    assert (labels(tmp_path) == expected).all()
    assert second.stat().st_mtime_ns == kept < first.stat().st_mtime_ns
    assert (labels(first / "below a file") == expected).all()
