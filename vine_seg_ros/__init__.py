"""Vine trunk detection and segmentation for vineyard robots."""

import os
from typing import TYPE_CHECKING, Any

from vine_seg_ros.core.errors import VineSegError

if TYPE_CHECKING:
    from vine_seg_ros.perception.pipeline import Pipeline

__all__ = ["Pipeline", "VineSegError"]

# Else importing ONNX Runtime stores a device id and starts to send usage data to its maker.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")


def __getattr__(name: str) -> Any:
    # Late, so that a node can catch signals, and a command can explain, before OpenCV loads.
    if name == "Pipeline":
        from vine_seg_ros.perception.pipeline import Pipeline

        return Pipeline
    raise AttributeError(name)
