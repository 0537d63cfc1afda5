"""The paper's filter for generated masks. It only flags them, since thin trunks fail it too."""

from dataclasses import dataclass

import cv2
import numpy as np

from vine_seg_ros.core.arrays import Mask

MIN_PIXELS = 1200  # in a 128×128 crop
MAX_CONTOURS = 2


@dataclass(frozen=True)
class MaskStatistics:
    """What the filter measures in a crop's mask."""

    pixels: int
    contours: int  # of parts and of holes

    @classmethod
    def of(cls, mask: Mask) -> "MaskStatistics":
        """Measure a 128×128 mask."""
        contours, _ = cv2.findContours(
            mask.astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE
        )
        return cls(int(mask.sum()), len(contours))

    @property
    def flag(self) -> str:
        """Why a person should check the mask; empty if there is no reason."""
        reasons = {
            f"only {self.pixels} pixels": self.pixels < MIN_PIXELS,
            f"{self.contours} contours": self.contours > MAX_CONTOURS,
        }
        return ", ".join(reason for reason, holds in reasons.items() if holds)
