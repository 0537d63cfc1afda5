"""Who is timed. A contender is a function of a frame and boxes that returns its stages' seconds."""

import time
from dataclasses import replace
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from vine_seg_ros.core.crops import square_crop
from vine_seg_ros.core.letterbox import Letterbox

THREADS = 2
CANVASES = ((480, 640), (384, 640))  # what our detector sees of a 4:3 and a 16:9 frame
CPU_RUNTIMES = ("onnxruntime", "openvino")
PAPER = ("yolov5m", "onnxruntime", "default")
PEERS = [
    *(
        (name, runtime, precision)
        for name in ("yolo26n-seg", "yolo11n-seg")
        for runtime in CPU_RUNTIMES
        for precision in ("default", "int8")
    ),
    PAPER,
]
OURS = [("ours", runtime, precision) for runtime in CPU_RUNTIMES for precision in ("auto", "fp32")]


class Stopwatch(dict):
    """Seconds by stage."""

    def timed(self, stage, work, *arguments):
        started = time.perf_counter()
        result = work(*arguments)
        self[stage] = self.get(stage, 0) + time.perf_counter() - started
        return result


def ours(runtime, precision):
    """All of it: a BGR frame in, a full-resolution label image out."""
    from vine_seg_ros.perception.pipeline import Pipeline
    from vine_seg_ros.perception.settings import ModelSettings

    pipeline, watch = (
        Pipeline(ModelSettings(runtime=runtime, precision=precision, threads=THREADS)),
        Stopwatch(),
    )

    def watched(stage, choice):
        return replace(choice, network=lambda batch: watch.timed(stage, choice.network, batch))

    pipeline.detector.choice = watched("detector", pipeline.detector.choice)
    pipeline.segmenter = watched("segmenter", pipeline.segmenter)

    def run(image, boxes):
        watch.clear()
        watch.timed("resize and decode", pipeline.detect, image)
        found = watch.timed("crop and paste", pipeline.segment, image, boxes)
        watch.timed("label image", found.label_image)
        watch["resize and decode"] -= watch["detector"]
        watch["crop and paste"] -= watch["segmenter"]
        return dict(watch)

    return run


def peer_file(folder, name, runtime, precision, canvas):
    return (
        folder
        / f"{name}-{precision}-{canvas[0]}{'.onnx' if runtime == 'onnxruntime' else '_openvino'}"
    )


def _open(path):
    """With the runtime's own defaults, as Ultralytics opens them, but for the thread count."""
    if path.suffix == ".onnx":
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = THREADS
        # Two sessions that spin would fight for the cores, and slow the paper's recipe unfairly.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        return lambda batch: session.run(None, {"images": batch})
    from vine_seg_ros.runtimes.openvino import core

    options = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": THREADS}
    return core().compile_model(next(path.glob("*.xml")), "CPU", options)


def _eager(name):
    """A network in plain PyTorch on the GPU, with its upload and download."""
    import torch

    from benchmarks.peers.models import random_yolo, stock_psp

    photo = np.random.default_rng(0).integers(0, 256, (480, 640, 3), np.uint8)
    network = (
        stock_psp()
        if name == "psp"
        else random_yolo(f"{name}.yaml", ["trunk"], photo).model.eval().fuse(verbose=False)
    )
    device = "cuda" if torch.cuda.is_available() else "cpu"
    network.to(device)

    @torch.inference_mode()
    def run(batch):
        output = network(torch.from_numpy(batch).to(device))
        return (output if name == "psp" else output[0]).cpu()

    return run


def peer(folder, name, runtime, precision):
    """Only the resize and the networks. Conversion to float, NMS and masks are not counted."""
    eager = runtime == "eager"
    detector = cache(
        lambda canvas: (
            _eager(name) if eager else _open(peer_file(folder, name, runtime, precision, canvas))
        )
    )
    segmenter = (
        None if name != PAPER[0] else _eager("psp") if eager else _open(Path(folder, "psp.onnx"))
    )

    def run(image, boxes):
        watch, letterbox = Stopwatch(), Letterbox.around(image.shape[:2], 640)
        resized = watch.timed("resize and decode", letterbox.apply, image)
        watch.timed(
            "detector",
            detector(letterbox.canvas),
            cv2.dnn.blobFromImage(resized, 1 / 255, swapRB=True),
        )
        if segmenter:
            crops = [square_crop(image, box) for box in boxes]
            watch.timed("segmenter", segmenter, cv2.dnn.blobFromImages(crops, 1 / 255, swapRB=True))
        return dict(watch)

    return run
