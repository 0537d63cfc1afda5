"""For the peers' environment: exports real detectors, with Ultralytics' own boxes for each."""

import json
from pathlib import Path

import cv2
import torch

from benchmarks.peers.models import YOLO, random_yolo

EXPORTS = {
    "yolo11_one_class": ("yolo11n.yaml", ["trunk"], {}),
    "yolov8_two_classes": ("yolov8n.yaml", ["bunch", "trunk"], {}),
    "yolo26_end2end": ("yolo26n.yaml", ["bunch", "trunk"], {"nms": False}),
    "yolo11_with_nms": ("yolo11n.yaml", ["trunk"], {"nms": True, "conf": 0.01}),
    "yolo11_dynamic": ("yolo11n.yaml", ["trunk"], {"dynamic": True, "imgsz": 640}),
}

photo = cv2.imread("photo.png")
for name, (config, classes, options) in EXPORTS.items():
    yolo = random_yolo(config, classes, photo)
    for key, module in yolo.model.named_modules():
        if isinstance(module, torch.nn.Conv2d) and module.bias is not None:
            module.bias.data.fill_(-3 if "cv3" in key else 3)  # low scores; boxes of some size
            module.weight.data *= 4 if "cv3" in key else 1
    path = Path(yolo.export(format="onnx", **{"imgsz": 320, **options})).rename(f"{name}.onnx")
    boxes = YOLO(path, task="detect").predict(photo, conf=0.01, iou=0.5, verbose=False)[0].boxes
    path.with_suffix(".json").write_text(json.dumps(boxes.data.tolist()))
Path(YOLO("yolo11n-seg.yaml").export(format="onnx", imgsz=64)).rename("segmentation.onnx")
