"""Who is timed. A contender is a function of a frame and boxes that returns its stages' seconds."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from benchmarks.stages import THREADS, Stopwatch
from vine_seg_ros.frames.instances import Instances
from vine_seg_ros.geometry.boxes import pixel_bounds
from vine_seg_ros.geometry.crops import sampling_grid, square_crop, uncrop
from vine_seg_ros.geometry.letterbox import Letterbox

CANVASES = ((480, 640), (384, 640))  # what our detector sees of a 4:3 and a 16:9 frame
CPU_RUNTIMES = ("onnxruntime", "openvino")
# A default export is float32, which OpenVINO runs in bfloat16 where the CPU has it.
EXPORTS = [(runtime, precision) for runtime in CPU_RUNTIMES for precision in ("default", "int8")]
RIVAL = "yolo26n-seg"
PAPER = ("yolov5m", "onnxruntime", "default")
EXPORTED = [*((name, *each) for name in (RIVAL, "yolo11n-seg") for each in EXPORTS), PAPER]
PEERS = [*EXPORTED, (RIVAL, "openvino", "fp32")]
OURS = [("ours", runtime, precision) for runtime in CPU_RUNTIMES for precision in ("auto", "fp32")]
STAGES = ("resize", "convert", "detector", "boxes", "crop and paste", "segmenter", "label image")
NETWORKS = ("detector", "segmenter")


def peer_file(folder, name, runtime, precision, canvas):
    export = "int8" if precision == "int8" else "default"
    ending = ".onnx" if runtime == "onnxruntime" else "_openvino"
    return folder / f"{name}-{export}-{canvas[0]}{ending}"


def _open(path, precision="default"):
    """With the runtime's own defaults, as Ultralytics opens them, but for the thread count."""
    if path.suffix == ".onnx":
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = THREADS
        # Two sessions that spin would fight for the cores, and slow the paper's recipe unfairly.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        return lambda batch: session.run(None, {"images": batch})
    from vine_seg_ros.perception.runtimes.openvino import core

    options = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": THREADS}
    options |= {"INFERENCE_PRECISION_HINT": "f32"} if precision == "fp32" else {}
    request = core().compile_model(next(path.glob("*.xml")), "CPU", options).create_infer_request()
    return lambda batch: request.infer(batch, share_inputs=True, share_outputs=True).to_tuple()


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
        return [(output if name == "psp" else output[0]).cpu().numpy()]

    return run


def _best_rows(output, count):
    """The mask coefficients of the best boxes. Random weights give none that needs NMS."""
    rows = output[0] if output.shape[1] > output.shape[2] else output[0].T
    return rows[np.argpartition(-rows[:, 4], count)[:count], -32:]


def _assembled(coefficients, prototypes, letterbox, boxes):
    """A one-stage peer's masks at the frame's resolution, each computed within its box alone."""
    step = letterbox.content[1] / letterbox.frame[1] * prototypes.shape[2] / letterbox.canvas[1]
    offset = np.array(letterbox.offset) * prototypes.shape[2] / letterbox.canvas[1]
    patches = []
    for weights, (x1, y1, x2, y2) in zip(
        coefficients, pixel_bounds(boxes, letterbox.frame).tolist(), strict=True
    ):
        x, y = x1 * step + offset[0], y1 * step + offset[1]
        left, top = max(int(x) - 1, 0), max(int(y) - 1, 0)
        near = prototypes[
            :, top : int(y + (y2 - y1) * step) + 2, left : int(x + (x2 - x1) * step) + 2
        ]
        logits = cv2.warpAffine(
            np.einsum("c,chw->hw", weights, near),
            sampling_grid(x - left, y - top, step, step),
            (x2 - x1, y2 - y1),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )
        patches.append(logits > 0)
    return patches


def peer(folder, name, runtime, precision):
    """The same job as ours, with masks for the same boxes, by the quickest code that we know."""
    from vine_seg_ros.perception.yolo import planar_rgb

    @cache
    def detector(canvas):
        path = peer_file(folder, name, runtime, precision, canvas)
        return _eager(name) if runtime == "eager" else _open(path, precision)

    @cache
    def segmenter():
        return _eager("psp") if runtime == "eager" else _open(Path(folder, "psp.onnx"))

    def segmented(watch, image, boxes):
        crops = planar_rgb([square_crop(image, box) for box in boxes])
        logits = watch.timed("segmenter", segmenter(), crops)[0][:, 0]
        bounds = pixel_bounds(boxes, image.shape[:2])
        return [uncrop(*each) > 0 for each in zip(logits, boxes, bounds, strict=True)]

    def run(image, boxes):
        watch, letterbox = Stopwatch(), Letterbox.around(image.shape[:2], 640)
        batch = watch.timed("convert", planar_rgb, [watch.timed("resize", letterbox.apply, image)])
        outputs = watch.timed("detector", detector(letterbox.canvas), batch)
        rows = watch.timed("boxes", _best_rows, outputs[0], len(boxes))
        if name == PAPER[0]:
            patches = watch.timed("crop and paste", segmented, watch, image, boxes)
            watch["crop and paste"] -= watch["segmenter"]
        else:
            patches = watch.timed(
                "crop and paste", _assembled, rows, outputs[1][0], letterbox, boxes
            )
        found = replace(Instances.of_boxes(image.shape[:2], boxes), patches=tuple(patches))
        watch.timed("label image", found.label_image)
        return dict(watch)

    return run
