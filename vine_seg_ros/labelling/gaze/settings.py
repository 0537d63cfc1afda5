"""The settings of labelling by gaze."""

import re
from dataclasses import dataclass

from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.core.settings import Settings, setting

SKY = "0-200,0-230,201-255"


@dataclass(frozen=True)
class FixationSettings(Settings):
    """How a recording is read, and what counts as looking at something."""

    duration: float = setting(275.0, "The shortest fixation, in milliseconds.", limits=(40, 10_000))
    least_confidence: float = setting(0.6, "Less confident samples are dropped.", limits=(0, 1))
    origin: str = setting(
        "auto",
        "A plain table's origin, where its headings do not tell.",
        choices=("auto", "top-left", "bottom-left"),
    )


@dataclass(frozen=True)
class GazeSettings(Settings):
    """How fixations become masks. Lengths and areas are in pixels of a frame 960 wide."""

    method: str = setting(
        "clicks", "DropClick, or the paper's segmenter.", choices=("clicks", "superpixels")
    )
    attention: str = setting(
        "gaze",
        "Where superpixels search; `gaze` serves glasses and screens.",
        choices=("gaze", "full-frame", "centre", "saliency"),
    )
    radius: float = setting(
        90.0, "Of an attention area, in a frame 960 pixels wide.", limits=(4, 2000)
    )
    object_size: float = setting(900.0, "An object's usual area, in that frame.", limits=(16, 1e6))
    remove: tuple[str, ...] = setting(
        (), f"Ranges of R,G,B that are never an object, or `none`; by default sky, `{SKY}`."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        self.removed_colours()

    def removed_colours(self) -> list[list[int]]:
        """Each as the lowest and the highest of red, of green and of blue."""
        ranges = [each.replace(" ", "") for each in self.remove or (SKY,) if each != "none"]
        for each in ranges:
            if not re.fullmatch(r"\d{1,3}-\d{1,3}(,\d{1,3}-\d{1,3}){2}", each):
                raise VineSegError(f"--remove must look like {SKY}, not {each!r}")
        return [[int(value) for value in re.split("[-,]", each)] for each in ranges]
