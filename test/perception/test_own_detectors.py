import json
from pathlib import Path

import cv2
import numpy as np
import pytest

from vine_seg_ros import Pipeline, VineSegError
from vine_seg_ros.geometry.boxes import box_iou
from vine_seg_ros.perception.layouts import layout_of
from vine_seg_ros.perception.settings import DetectionSettings, ModelSettings

CENTRED, CORNERS = (150, 240, 100, 100), (100, 190, 200, 290)
LAYOUTS = {
    "yolov5": (25200, (*CENTRED, 0.9, 1.0), False),
    "yolov5, two classes": (25200, (*CENTRED, 1.0, 0.9, 0.1), False),
    "yolov8": (8400, (*CENTRED, 0.9), True),
    "yolov8, two classes": (8400, (*CENTRED, 0.9, 0.1), True),
    "end2end": (300, (*CORNERS, 0.9, 0), False),
}


def constant_detector(path, count, row, transposed):
    """A graph that finds one box, whatever it is shown."""
    onnx = pytest.importorskip("onnx")
    output = np.zeros((1, count, len(row)), np.float32)
    output[0, 7] = row
    output = output.transpose(0, 2, 1) if transposed else output
    make, kind = onnx.helper, onnx.TensorProto.FLOAT
    graph = make.make_graph(
        [
            make.make_node("ReduceMin", ["images"], ["least"], keepdims=0),
            make.make_node("Min", ["least", "zero"], ["nothing"]),
            make.make_node("Add", ["boxes", "nothing"], ["output0"]),
        ],
        "constant",
        [make.make_tensor_value_info("images", kind, (1, 3, 640, 640))],
        [make.make_tensor_value_info("output0", kind, output.shape)],
        [
            onnx.numpy_helper.from_array(output, "boxes"),
            onnx.numpy_helper.from_array(np.zeros((), np.float32), "zero"),
        ],
    )
    onnx.save(make.make_model(graph, opset_imports=[make.make_opsetid("", 17)], ir_version=8), path)
    return str(path)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_box_and_mask(tmp_path, pipeline, view, layout):
    image = cv2.resize(view.image, (1280, 720))
    found = Pipeline(
        ModelSettings(detector=constant_detector(tmp_path / "own.onnx", *LAYOUTS[layout]))
    )(image)
    assert found.boxes.tolist() == [[200, 100, 400, 300]]
    assert found.scores == pytest.approx([0.9])
    assert (
        found.label_image() == pipeline.segment(image, [200, 100, 400, 300]).label_image()
    ).all()


def test_an_ambiguous_layout_is_refused_with_the_option_that_settles_it(tmp_path, view):
    path = constant_detector(tmp_path / "own.onnx", 5000, (*CORNERS, 0.9, 0), False)
    with pytest.raises(VineSegError, match=r"ambiguous; set --layout .*end2end"):
        Pipeline(ModelSettings(detector=path))
    assert Pipeline(ModelSettings(detector=path, layout="end2end")).detect(
        view.image
    ).boxes.tolist() == [[100, 110, 200, 210]]


def test_a_tiny_yolov5_looks_like_end_to_end():
    with pytest.raises(VineSegError, match="yolov5 or end2end"):
        layout_of((1, 252, 6), (64, 64))


@pytest.mark.parametrize("runtime", ["onnxruntime", "openvino"])
@pytest.mark.parametrize(
    "name",
    [
        "yolo11_one_class",
        "yolov8_two_classes",
        "yolo26_end2end",
        "yolo11_with_nms",
        "yolo11_dynamic",
    ],
)
def test_a_real_export_gives_the_boxes_that_ultralytics_gives(exports, name, runtime):
    expected = np.array(json.loads((exports / f"{name}.json").read_text()), np.float32)[:3]
    settings = ModelSettings(detector=str(exports / f"{name}.onnx"), runtime=runtime)
    own = Pipeline(settings, DetectionSettings(confidence=0.01, overlap=1.0, max_detections=1000))
    found = own.detect(cv2.imread(str(exports / "photo.png")))
    assert len(expected) == 3
    assert found.scores[0] == pytest.approx(expected[0, 4], abs=0.005)
    same = (box_iou(expected[:, :4], found.boxes) > 0.98) & (
        np.abs(expected[:, 4:5] - found.scores) < 0.005
    )
    assert same.any(1).all()
    assert own.detector.classes[-1] == "trunk"
    assert found.classes[same[0].argmax()] == own.detector.classes[int(expected[0, 5])]


def test_classes_can_be_chosen_by_name(exports, view):
    settings = ModelSettings(detector=str(exports / "yolov8_two_classes.onnx"))
    own = Pipeline(settings, DetectionSettings(confidence=0.01, classes=("trunk",)))
    assert set(own.detect(view.image).classes) == {"trunk"}


def test_a_segmentation_model_is_refused(exports):
    with pytest.raises(VineSegError, match="segment model; export a detection model"):
        Pipeline(ModelSettings(detector=str(exports / "segmentation.onnx")))


@pytest.mark.parametrize(
    ("name", "reason"), [("best.pt", "yolo export"), ("best.onnx", "cannot run the detector")]
)
def test_a_file_that_is_no_detector_is_refused(tmp_path, name, reason):
    (tmp_path / name).write_text("version https://git-lfs.github.com/spec/v1")
    with pytest.raises(VineSegError, match=reason):
        Pipeline(ModelSettings(detector=str(tmp_path / name)))


@pytest.mark.parametrize(("fault", "precision"), [("", "fp16"), ("skew", "as exported")])
def test_an_fp16_engine_of_a_users_graph_must_agree_with_it(tmp_path, fake_gpu, fault, precision):
    fake_gpu.set(FAKE_TRT_FAULT=fault)
    path = constant_detector(tmp_path / "own.onnx", *LAYOUTS["yolov8"])
    assert str(Pipeline(ModelSettings(detector=path)).detector.loaded) == f"tensorrt {precision}"


def test_an_ultralytics_engine_runs_with_its_class_names(tmp_path, fake_gpu, view):
    path = constant_detector(tmp_path / "own.onnx", *LAYOUTS["yolov8, two classes"])
    Pipeline(ModelSettings(detector=path, engine_cache=str(fake_gpu.cache)))
    header = json.dumps({"task": "detect", "names": {0: "vine", 1: "post"}}).encode()
    engine = Path(path).with_suffix(".engine")
    engine.write_bytes(
        len(header).to_bytes(4, "little")
        + header
        + next(fake_gpu.cache.glob("own-*.engine")).read_bytes()
    )
    found = Pipeline(ModelSettings(detector=str(engine))).detect(view.image)
    assert (found.boxes.tolist(), found.classes) == ([[100, 110, 200, 210]], ("vine",))

    fake_gpu.set(FAKE_TRT_VERSION="11.0.0")
    with pytest.raises(VineSegError, match="give its ONNX file instead"):
        Pipeline(ModelSettings(detector=str(engine)))
