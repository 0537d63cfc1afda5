"""Our TensorRT code against NVIDIA's own libraries: the builder anywhere, CUDA on a GPU."""

from dataclasses import replace

import numpy as np
import pytest

from vine_seg_ros import Pipeline, VineSegError
from vine_seg_ros.perception.runtimes.loading import graph_of
from vine_seg_ros.perception.runtimes.model_folder import NETWORKS, ModelFolder
from vine_seg_ros.perception.runtimes.protocol import Graph
from vine_seg_ros.perception.runtimes.selection import has_gpu
from vine_seg_ros.perception.runtimes.tensorrt.build import build_engine
from vine_seg_ros.perception.yolo import SHAPES

pytestmark = pytest.mark.filterwarnings("ignore:.*no-ops in TensorRT-RTX")  # its timing cache


@pytest.fixture
def build(tmp_path):
    trt = pytest.importorskip("tensorrt_rtx_bindings")

    def for_ampere(config):  # Orin's generation; with a target named, no GPU is needed
        config.num_compute_capabilities = 1
        config.set_compute_capability(trt.ComputeCapability.SM86, 0)

    return lambda graph: build_engine(trt, graph, tmp_path / "timings", for_ampere)


@pytest.mark.parametrize("name", NETWORKS)
def test_the_real_builder_accepts_the_shipped_graphs(build, name):
    full, half = (build(graph_of(ModelFolder.open(), name, each)) for each in ("fp32", "fp16"))
    assert 10**6 < len(half) < len(full)


@pytest.mark.parametrize("name", ["yolo11_one_class", "yolo11_dynamic", "yolo26_end2end"])
def test_the_real_builder_accepts_ultralytics_exports(build, exports, name):
    assert len(build(Graph(exports / f"{name}.onnx", "fp16", *SHAPES))) > 10**6


def test_the_real_builder_does_without_a_damaged_timing_cache(build, tmp_path):
    (tmp_path / "timings").write_bytes(b"garbage" * 100)
    assert len(build(graph_of(ModelFolder.open(), "segmenter", "fp16"))) > 10**5


def test_the_real_parsers_complaint_reaches_the_user(build, tmp_path):
    (tmp_path / "cut.onnx").write_bytes(b"not a graph")
    with pytest.raises(VineSegError, match="cannot parse"):
        build(
            replace(graph_of(ModelFolder.open(), "segmenter", "fp16"), path=tmp_path / "cut.onnx")
        )


def test_the_stand_in_for_cuda_has_only_names_that_cuda_has():
    real = pytest.importorskip("cuda.bindings.runtime")
    from support.fake_gpu.cuda.bindings import runtime as fake

    assert not [name for name in vars(fake) if name.startswith("cuda") and not hasattr(real, name)]


@pytest.mark.skipif(not has_gpu(), reason="no NVIDIA GPU")
def test_buffers_streams_and_graphs_move_bytes_on_a_real_gpu():
    runtime = pytest.importorskip("cuda.bindings.runtime")
    from vine_seg_ros.perception.runtimes.tensorrt.cuda import Buffer, Stream, checked, gpu_name

    stream, source, result = Stream(), Buffer(4096), Buffer(4096)

    def enqueue():
        stream.upload(source, 4096)
        kind = runtime.cudaMemcpyKind.cudaMemcpyDeviceToDevice
        checked(runtime.cudaMemcpyAsync(result.device, source.device, 4096, kind, stream.handle))
        stream.download(result, 4096)

    launch = stream.record(enqueue)
    assert launch is not enqueue
    for seed, run in enumerate((enqueue, launch, launch)):
        values = np.random.default_rng(seed).random((4, 256), np.float32)
        source.view((4, 256), "float32")[:] = values
        run()
        stream.wait()
        assert (result.view((4, 256), "float32") == values).all()
    assert " sm" in gpu_name()


@pytest.mark.skipif(not has_gpu(), reason="no NVIDIA GPU")
def test_torch_captures_no_graph_during_a_live_frame(monkeypatch, view):
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("this torch has no CUDA")
    pipeline = Pipeline.load(runtime="torch")
    monkeypatch.delattr(torch.cuda, "CUDAGraph")
    assert len(pipeline(view.image)) >= 3
    for count in range(1, 10):
        for width in pipeline.manifest.crop_widths:
            assert len(pipeline.segment(view.image, [(0, 0, width, 128)] * count)) == count
