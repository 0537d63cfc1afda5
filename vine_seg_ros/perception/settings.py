"""The pipeline's settings."""

from dataclasses import dataclass

from vine_seg_ros.core.settings import Settings, setting
from vine_seg_ros.perception.runtimes.settings import RuntimeSettings


@dataclass(frozen=True)
class ModelSettings(RuntimeSettings):
    """What is loaded, and on what."""

    model: str = setting("", "A model folder; by default the shipped one.")
    detector: str = setting(
        "", "Your own YOLO `.onnx` or `.engine`, in place of the model's detector."
    )
    layout: str = setting(
        "auto",
        "The output layout of `detector`, where its shape does not tell.",
        choices=("auto", "yolov5", "yolov8", "end2end"),
    )


@dataclass(frozen=True)
class DetectionSettings(Settings):
    """Which of the detector's boxes count."""

    confidence: float = setting(
        -1.0, "The lowest score that is kept; below 0, the model's own threshold.", limits=(-1, 1)
    )
    overlap: float = setting(
        0.5, "Of two boxes with a greater IoU, the weaker is dropped.", limits=(0, 1)
    )
    max_detections: int = setting(100, "The most boxes in a frame.", limits=(1, 1000))
    classes: tuple[str, ...] = setting(
        (), "The names of the classes to keep; by default the model's own choice, such as `trunk`."
    )
