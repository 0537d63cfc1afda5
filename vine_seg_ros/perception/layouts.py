"""The output layouts of users' YOLO detectors, for N boxes and C classes.

yolov5   (N, 5 + C)   centre, size, objectness, class scores; three boxes for each cell
yolov8   (4 + C, N)   centre, size, class scores; one box for each cell; YOLO11 too
end2end  (N, 6)       corners, score, class; the best few hundred
"""

import numpy as np

from vine_seg_ros.core.arrays import Array, Shape
from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.geometry.boxes import corners_of
from vine_seg_ros.perception.detector import Candidates

STRIDE_SETS = ((8, 16, 32), (8, 16, 32, 64), (4, 8, 16, 32))
MOST_END2END_ROWS = 1000


def layout_of(output: tuple[int, ...], canvas: Shape, stated: str = "auto") -> str:
    """The one layout that fits an output's shape, or the stated one if it can be right."""
    if len(output) != 3:
        raise VineSegError(f"the output has shape {output}, which is not a YOLO detector's")
    _, rows, columns = output
    possible = {"yolov5": columns >= 6, "yolov8": rows >= 5, "end2end": columns == 6}
    if stated != "auto":
        if not possible[stated]:
            raise VineSegError(f"an output of shape {output} cannot have the layout {stated}")
        return stated
    cells = [
        sum(-(-canvas[0] // stride) * -(-canvas[1] // stride) for stride in each)
        for each in STRIDE_SETS
    ]
    likely = {
        "yolov5": rows / 3 in cells,
        "yolov8": columns in cells,
        "end2end": rows <= MOST_END2END_ROWS,
    }
    fitting = [layout for layout in possible if possible[layout] and likely[layout]]
    if len(fitting) != 1:
        options = " or ".join(
            fitting or [layout for layout in possible if possible[layout]] or possible
        )
        raise VineSegError(
            f"an output of shape {output} is ambiguous; "
            f"set --layout (parameter `layout`) to {options}"
        )
    return fitting[0]


def class_count(output: tuple[int, ...], layout: str) -> int | None:
    """The number of classes, where the shape tells it."""
    return {"yolov5": output[2] - 5, "yolov8": output[1] - 4}.get(layout)


def decode(output: Array, layout: str, confidence: float) -> Candidates:
    """One image's boxes with at least this score, in the network's pixels."""
    if layout == "end2end":
        rows = output[output[:, 4] >= confidence].astype(np.float32)
        return Candidates(rows[:, :4], rows[:, 4], rows[:, 5].astype(np.int64))
    rows = output.T if layout == "yolov8" else output[output[:, 4] >= confidence]
    scores = rows[:, 4:] if layout == "yolov8" else rows[:, 5:] * rows[:, 4:5]
    kept = scores.max(1) >= confidence
    rows, scores = rows[kept].astype(np.float32), scores[kept].astype(np.float32)
    return Candidates(corners_of(rows), scores.max(1), scores.argmax(1))
