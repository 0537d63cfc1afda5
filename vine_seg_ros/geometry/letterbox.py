"""Letterboxing: fits a frame into a detector's input, and maps boxes back to the frame."""

from dataclasses import dataclass

import cv2
import numpy as np

from vine_seg_ros.core.arrays import Boxes, Image, Shape
from vine_seg_ros.geometry.boxes import clip_boxes
from vine_seg_ros.geometry.crops import GREY


@dataclass(frozen=True)
class Letterbox:
    """A frame scaled to `content` and centred on a grey `canvas`. All three are height, width."""

    frame: Shape
    content: Shape
    canvas: Shape

    @classmethod
    def into(cls, frame: Shape, canvas: Shape) -> "Letterbox":
        """Scale the frame up or down to fit a canvas of fixed size."""
        return cls(frame, _scaled(frame, min(canvas[0] / frame[0], canvas[1] / frame[1])), canvas)

    @classmethod
    def around(cls, frame: Shape, longest: int, stride: int = 32) -> "Letterbox":
        """Shrink the frame until no side exceeds `longest`, and pad it to multiples of `stride`."""
        height, width = _scaled(frame, min(longest / max(frame), 1.0))
        return cls(frame, (height, width), (height + -height % stride, width + -width % stride))

    @property
    def offset(self) -> tuple[int, int]:
        """Left and top of the content on the canvas."""
        return (self.canvas[1] - self.content[1]) // 2, (self.canvas[0] - self.content[0]) // 2

    def apply(self, image: Image) -> Image:
        """The canvas with the image on it; the image itself if it fits as it is."""
        if self.canvas == self.frame == self.content:
            return image
        canvas = np.empty((*self.canvas, 3), np.uint8)
        (left, top), (height, width) = self.offset, self.content
        cv2.resize(image, (width, height), canvas[top : top + height, left : left + width])
        canvas[:top] = canvas[top + height :] = GREY[0]
        canvas[:, :left] = canvas[:, left + width :] = GREY[0]
        return canvas

    def to_frame(self, boxes: Boxes) -> Boxes:
        """Map boxes from the canvas to the frame, and clip them to it."""
        scale = (self.frame[1] / self.content[1], self.frame[0] / self.content[0])
        in_frame = (boxes - np.array(self.offset * 2, np.float32)) * np.array(scale * 2, np.float32)
        return clip_boxes(in_frame, self.frame)


def _scaled(shape: Shape, scale: float) -> Shape:
    return max(round(shape[0] * scale), 1), max(round(shape[1] * scale), 1)
