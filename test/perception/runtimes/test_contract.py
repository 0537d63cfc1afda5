"""What every runtime must do. Those that need a GPU skip without one."""

import importlib.util

import numpy as np
import pytest

from vine_seg_ros import Pipeline
from vine_seg_ros.geometry.crops import square_crop
from vine_seg_ros.perception.runtimes.probe import TOLERANCE, Probe
from vine_seg_ros.perception.runtimes.selection import has_gpu
from vine_seg_ros.perception.settings import ModelSettings

# runtime, precision, the module that it needs, whether it needs a GPU
CASES = [
    ("onnxruntime", "fp32", "onnxruntime", False),
    ("onnxruntime", "int8", "onnxruntime", False),
    ("openvino", "fp32", "openvino", False),
    ("openvino", "int8", "openvino", False),
    ("torch", "fp32", "torch", False),
    ("tensorrt", "fp16", "stand-in", False),
    ("torch", "fp16", "torch", True),
    ("onnxruntime-cuda", "fp16", "onnxruntime", True),
    ("tensorrt", "fp16", "tensorrt", True),
]


@pytest.fixture(scope="module")
def reference():
    return Pipeline(ModelSettings(precision="fp32"))


def require(request, runtime, module, gpu):
    if gpu and not has_gpu():
        pytest.skip("no NVIDIA GPU")
    if module == "stand-in":
        request.getfixturevalue("fake_gpu")
    elif module == "openvino":
        if not importlib.util.find_spec(module):  # importing it would start its telemetry
            pytest.skip("OpenVINO is not installed")
    else:
        found = pytest.importorskip(module)
        if runtime == "onnxruntime-cuda" and found.get_device() != "GPU":
            pytest.skip("onnxruntime-gpu is not installed")


@pytest.mark.parametrize(("runtime", "precision", "module", "gpu"), CASES)
def test_a_back_end_agrees_with_float32_at_every_shape(
    request, reference, view, runtime, precision, module, gpu
):
    require(request, runtime, module, gpu)
    tested = Pipeline(ModelSettings(runtime=runtime, precision=precision))
    assert tested.runtime == f"{runtime} {precision}"

    boxes = np.resize(view.trunks.boxes, (9, 4))
    crops = np.stack([square_crop(view.image, box) for box in boxes])
    runs = [(tested.segmenter, reference.segmenter, crops[8 - count : 8]) for count in (1, 8, 3, 1)]
    for rows, columns in ((480, 640), (384, 320), (480, 640)):
        runs.append(
            (tested.detector.loaded, reference.detector.loaded, view.image[None, :rows, :columns])
        )
    outputs = [
        ours.network(batch) for ours, _, batch in runs
    ]  # all first: a later one must not change an earlier
    for output, (_, theirs, batch) in zip(outputs, runs, strict=True):
        assert output.dtype == np.float32
        assert Probe(batch, theirs.network(batch)).deviation(output) < TOLERANCE[precision]

    # Side by side, so that the masks do not compete.
    strip = np.hstack(crops)
    squares = [(128 * index, 0, 128 * index + 128, 128) for index in range(9)]
    alone = [tested.segment(strip, [square]).patches[0] for square in squares]
    for count in (0, 1, 8, 9, 1):
        patches = tested.segment(strip, squares[:count]).patches
        assert len(patches) == count
        assert all(
            (patch != single).mean() < 0.002 for patch, single in zip(patches, alone, strict=False)
        )
