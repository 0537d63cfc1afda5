"""Our TensorRT code, against stand-ins for TensorRT and CUDA."""

import gc
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

from vine_seg_ros import Pipeline, VineSegError
from vine_seg_ros.perception.settings import ModelSettings
from vine_seg_ros.runtimes.loading import load_network
from vine_seg_ros.runtimes.model_folder import ModelFolder, shipped_model


def segmenter(gpu, model=None, **settings):
    settings = ModelSettings(runtime="tensorrt", engine_cache=str(gpu.cache), **settings)
    return load_network(ModelFolder.open(model), "segmenter", settings)


@pytest.mark.parametrize(
    ("version", "flags"), [("8.6.2", ["FP16"]), ("10.3.0", ["FP16"]), ("11.0.0", [])]
)
def test_an_fp16_engine_is_built_once_in_a_child(fake_gpu, caplog, version, flags):
    fake_gpu.set(FAKE_TRT_VERSION=version)
    caplog.set_level("INFO")
    assert str(segmenter(fake_gpu)) == str(segmenter(fake_gpu)) == "tensorrt fp16"
    (build,) = fake_gpu.builds
    assert (build["flags"], build["half"]) == (flags, True)
    assert build["pid"] != os.getpid()
    assert caplog.text.count("Building") == 1


@pytest.mark.parametrize("change", ["empty", "garbage", "version", "gpu", "precision", "graph"])
def test_a_stale_engine_is_rebuilt_once(fake_gpu, tmp_path, change):
    model = shutil.copytree(shipped_model(), tmp_path / "model")
    segmenter(fake_gpu, model)
    if change in ("empty", "garbage"):
        next(fake_gpu.cache.glob("*.engine")).write_bytes(b"" if change == "empty" else b"garbage")
    elif change == "graph":
        shutil.copy(model / "segmenter.onnx", model / "segmenter.fp16.onnx")
    fake_gpu.set(
        **{"version": {"FAKE_TRT_VERSION": "10.7.0"}, "gpu": {"FAKE_GPU": "Thor"}}.get(change, {})
    )
    for _ in range(2):
        segmenter(fake_gpu, model, precision="fp32" if change == "precision" else "auto")
    assert len(fake_gpu.builds) == 2


def test_two_processes_that_start_together_build_once(fake_gpu):
    fake_gpu.set(FAKE_TRT_SECONDS="1")
    code = "import vine_seg_ros; vine_seg_ros.Pipeline.load(runtime='tensorrt')"
    processes = [subprocess.Popen([sys.executable, "-c", code]) for _ in range(2)]
    assert [each.wait(120) for each in processes] == [0, 0]
    assert len(fake_gpu.builds) == 2  # the detector and the segmenter


@pytest.mark.parametrize("fault", ["nan", "skew"])
def test_a_wrong_fp16_engine_gives_way_to_fp32(fake_gpu, caplog, fault):
    fake_gpu.set(FAKE_TRT_FAULT=fault)
    assert str(segmenter(fake_gpu)) == "tensorrt fp32"
    assert "not used on tensorrt fp16" in caplog.text


def test_engines_that_are_all_wrong_are_an_error_or_with_auto_passed_over(fake_gpu):
    fake_gpu.set(FAKE_TRT_FAULT="always")
    with pytest.raises(VineSegError, match="not finite"):
        segmenter(fake_gpu)
    assert "tensorrt" not in Pipeline.load().runtime


def test_tensorrt_without_a_gpu_is_an_error(fake_gpu):
    fake_gpu.set(FAKE_GPU="")
    with pytest.raises(VineSegError, match="no usable GPU"):
        segmenter(fake_gpu)


def test_an_output_whose_size_depends_on_the_data_is_refused(fake_gpu):
    fake_gpu.set(FAKE_TRT_FAULT="unsized")
    with pytest.raises(VineSegError, match="depends on the data"):
        segmenter(fake_gpu, precision="fp32")


@pytest.mark.parametrize(
    ("version", "fault", "graphs"),
    [("10.3.0", "", 4), ("10.3.0", "uncapturable", 0), ("8.6.2", "", 4)],
)
def test_buffers_are_allocated_once_and_batches_share_graphs(fake_gpu, version, fault, graphs):
    fake_gpu.set(FAKE_TRT_VERSION=version, FAKE_TRT_FAULT=fault)
    network = segmenter(fake_gpu).network
    cuda = sys.modules["cuda.bindings.runtime"]
    allocated = set(cuda.memory)
    for count in [*range(1, 9)] * 2:
        assert len(network(np.zeros((count, 128, 128, 3), np.uint8))) == count
    assert (set(cuda.memory), len(cuda.streams)) == (allocated, 1)
    assert len({id(graph) for graph in cuda.launches}) == graphs

    del network
    gc.collect()
    assert not cuda.memory
