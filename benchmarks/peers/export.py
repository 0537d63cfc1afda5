"""Exports the peers by Ultralytics' own exporter, with its defaults, into the working folder."""

from pathlib import Path

import torch

from benchmarks.contenders import CANVASES, EXPORTED, peer_file
from benchmarks.peers.models import random_yolo, stock_psp
from vine_seg_ros.core.images import write_image
from vine_seg_ros.simulation.workload import workload

photo, _ = workload((480, 640), 1)
for index in range(4):  # for INT8's calibration, whose quality does not change the speed
    write_image(Path(f"images/{index}.jpg"), photo)
Path("data.yaml").write_text(f"path: {Path.cwd()}\ntrain: images\nval: images\nnames: [trunk]\n")

for canvas in CANVASES:
    for name, runtime, precision in EXPORTED:
        if not (path := peer_file(Path.cwd(), name, runtime, precision, canvas)).exists():
            options = {"quantize": 8, "data": "data.yaml"} if precision == "int8" else {}
            yolo = random_yolo(f"{name}.yaml", ["trunk"], photo)
            kind = "onnx" if runtime == "onnxruntime" else runtime
            Path(yolo.export(format=kind, imgsz=canvas, **options)).rename(path)

crops = (torch.zeros(6, 3, 128, 128),)
torch.onnx.export(
    stock_psp(), crops, "psp.onnx", input_names=["images"], dynamic_shapes=({0: "batch"},)
)
