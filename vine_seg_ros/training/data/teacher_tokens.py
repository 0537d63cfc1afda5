"""DINOv2's tokens for each training image, computed once and kept on disk.

Running the teacher on every augmented sample would make a step ten times as slow. So each pixel of
a sample carries the number of the token that it came from, through every crop, flip and mosaic.
"""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import numpy as np
import torch

from vine_seg_ros.core.arrays import Array, Shape
from vine_seg_ros.core.files import replacing
from vine_seg_ros.datasets.image_files import load_frame
from vine_seg_ros.datasets.labels import LabelledImage
from vine_seg_ros.networks.teacher import PATCH, TOKEN_CHANNELS, TOKEN_STRIDE, Teacher
from vine_seg_ros.training.device import best_device

log = logging.getLogger(__name__)
NO_TOKEN = -1  # the number of a pixel that the teacher has not seen, such as a pasted one
MEAN_SAMPLE = 20_000  # tokens


class TeacherTokens:
    """A table with a row for each token of each image. It takes 0.7 MB of disk an image."""

    def __init__(
        self,
        images: Sequence[LabelledImage],
        input_size: int,
        path: Path,
        make_teacher: Callable[[], Teacher],
    ) -> None:
        """Open the table at `path`, and compute what an interrupted run left undone."""
        grids = [_grid(each.shape, input_size) for each in images]
        starts = np.cumsum([0, *(rows * columns for rows, columns in grids)]).tolist()
        self.numbers = [  # for each image, (rows, columns)
            start + np.arange(rows * columns, dtype=np.int32).reshape(rows, columns)
            for start, (rows, columns) in zip(starts, grids, strict=False)
        ]
        if not path.exists():
            with replacing(path) as scratch:
                np.lib.format.open_memmap(scratch, "w+", np.float16, (starts[-1], TOKEN_CHANNELS))
        self._table = np.load(path, "r+")
        pairs = zip(images, self.numbers, strict=True)
        if missing := [pair for pair in pairs if not self._table[pair[1][-1, -1]].any()]:
            log.info("Running DINOv2 on %d images; each takes a second of a CPU", len(missing))
            self._compute(missing, make_teacher())
        self._mean = self._table[:: starts[-1] // MEAN_SAMPLE + 1].mean(0, np.float32)

    def __getitem__(self, numbers: Array) -> Array:
        """The tokens of these numbers, less the mean token; zeros for `NO_TOKEN`."""
        tokens: Array = (self._table[numbers] - self._mean) * (numbers != NO_TOKEN)[..., None]
        return tokens

    @torch.inference_mode()
    def _compute(self, images: Sequence[tuple[LabelledImage, Array]], teacher: Teacher) -> None:
        device = best_device()
        teacher.to(device).eval()
        for labelled, numbers in images:
            size = [side * PATCH for side in numbers.shape[::-1]]
            image = cv2.resize(load_frame(labelled).image, size, interpolation=cv2.INTER_AREA)
            self._table[numbers] = teacher(torch.from_numpy(image[None]).to(device))[0].cpu()


def _grid(shape: Shape, input_size: int) -> Shape:
    """Rows and columns of tokens, at the scale at which the detector sees such an image."""
    scale = min(input_size / max(shape), 1) / TOKEN_STRIDE
    return max(round(shape[0] * scale), 1), max(round(shape[1] * scale), 1)
