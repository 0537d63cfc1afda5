"""Our TensorRT code, against stand-ins for TensorRT and CUDA."""

import gc
import os
import shutil
import subprocess
import sys
from itertools import product

import numpy as np
import pytest

from vine_seg_ros import Pipeline, VineSegError
from vine_seg_ros.perception.runtimes.loading import load_network
from vine_seg_ros.perception.runtimes.model_folder import ModelFolder, shipped_model
from vine_seg_ros.perception.settings import ModelSettings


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


@pytest.mark.parametrize("fault", ["fp16 build", "fp16 load"])
def test_a_failed_fp16_build_is_logged_at_each_start_and_not_repeated(fake_gpu, caplog, fault):
    fake_gpu.set(FAKE_TRT_FAULT=fault)
    for _ in range(2):
        caplog.clear()
        assert str(segmenter(fake_gpu)) == "tensorrt fp32"
        assert "not used on tensorrt fp16" in caplog.text
        assert "TensorRT cannot" in caplog.text
    assert "vine-seg doctor" in caplog.text
    assert [build["half"] for build in fake_gpu.builds] == [True, False]

    fake_gpu.set(FAKE_TRT_FAULT="", FAKE_TRT_VERSION="10.7.0")
    assert str(segmenter(fake_gpu)) == "tensorrt fp16"


def test_a_failed_fp32_build_is_tried_again_since_nothing_on_the_gpu_replaces_it(fake_gpu):
    fake_gpu.set(FAKE_TRT_FAULT="any build")
    with pytest.raises(VineSegError, match="cannot build"):
        segmenter(fake_gpu)
    fake_gpu.set(FAKE_TRT_FAULT="")
    assert str(segmenter(fake_gpu)) == "tensorrt fp32"


def test_builds_share_a_timing_cache_unless_it_is_damaged_or_another_versions(fake_gpu):
    def timed_before():
        for engine in fake_gpu.cache.glob("*.engine"):
            engine.unlink()
        segmenter(fake_gpu)
        return fake_gpu.builds[-1]["timed_before"]

    assert [timed_before(), timed_before()] == [0, 1]
    next(fake_gpu.cache.glob("*.cache")).write_bytes(b"garbage")
    assert [timed_before(), timed_before()] == [0, 1]
    fake_gpu.set(FAKE_TRT_VERSION="10.7.0")
    assert timed_before() == 0


@pytest.mark.parametrize(
    ("version", "fault"),
    [("8.6.2", ""), ("8.6.2", "no sharing"), ("10.3.0", "uncapturable"), ("11.0.0", "")],
)
def test_a_live_frame_makes_no_context_graph_or_buffer(fake_gpu, version, fault):
    fake_gpu.set(FAKE_TRT_VERSION=version, FAKE_TRT_FAULT=fault)
    pipeline = Pipeline.load(runtime="tensorrt")
    trt, cuda = sys.modules["tensorrt"], sys.modules["cuda.bindings.runtime"]

    def made():
        return len(trt.contexts), len(cuda.graphs), set(cuda.memory)

    loaded, launches = made(), len(cuda.launches)
    cameras = [(480, 640), (480, 848), (720, 1280), (800, 1280), (1080, 1440), (1242, 2208)]
    for shape in cameras:
        pipeline.detect(np.zeros((*shape, 3), np.uint8))
    image, widths = np.zeros((128, 128, 3), np.uint8), pipeline.manifest.crop_widths
    for count, width in product((1, 2, 3, 8, 9), widths):
        assert len(pipeline.segment(image, [(0, 0, width, 128)] * count).patches) == count
    assert made() == loaded
    runs = len(cameras) + 6 * len(widths)
    assert len(cuda.launches) - launches == (0 if fault == "uncapturable" else runs)
    assert len(cuda.memory) == 2 * 5  # for each network: activations, and two buffers of two sides
    assert (len(trt.engines) == 2) == (fault != "no sharing")


def test_a_camera_of_unusual_proportions_is_prepared_for_once(fake_gpu):
    pipeline, counts = Pipeline.load(runtime="tensorrt"), []
    for shape in ((720, 1280), (1280, 360), (720, 1280), (1280, 360)):
        pipeline.detect(np.zeros((*shape, 3), np.uint8))
        counts.append(len(sys.modules["tensorrt"].contexts))
    assert np.diff(counts).tolist() == [1, 0, 0]


def test_a_dropped_network_frees_the_gpu_without_the_garbage_collector(fake_gpu):
    gc.disable()
    try:
        network, cuda = segmenter(fake_gpu), sys.modules["cuda.bindings.runtime"]
        assert cuda.memory
        del network
        assert not cuda.memory
        assert not any(cuda.graphs)
    finally:
        gc.enable()
