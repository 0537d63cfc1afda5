"""Vine trunk detection and segmentation for vineyard robots."""

from typing import TYPE_CHECKING, Any

from vine_seg_ros.core.errors import VineSegError

if TYPE_CHECKING:
    from vine_seg_ros.perception.pipeline import Pipeline

__all__ = ["Pipeline", "VineSegError"]


def __getattr__(name: str) -> Any:
    # Late, so that a node can catch signals, and a command can explain, before OpenCV loads.
    if name == "Pipeline":
        from vine_seg_ros.perception.pipeline import Pipeline

        return Pipeline
    raise AttributeError(name)
