"""The JSON that the page may send, with its limits."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from vine_seg_ros.core.images import MAX_SIDE
from vine_seg_ros.labelling.editing.tools import Edit

Coordinate = Annotated[float, Field(ge=-MAX_SIDE, le=2 * MAX_SIDE)]
Position = tuple[Coordinate, Coordinate]


class EditRequest(BaseModel):
    """The fields of an `Edit`, with their limits.

    `key` identifies the frame's image, so that an edit which was queued for another project on the
    same address is refused.
    """

    key: str
    id: str = Field(max_length=64)
    revision: int
    action: str = Field(max_length=64)
    points: list[Position] = Field([], max_length=20_000)
    radius: float = Field(1.0, gt=0, le=1000)
    category: int | None = None
    index: int | None = None
    at: Position | None = None

    def edit(self) -> Edit:
        """The edit for the session."""
        return Edit(**{name: value for name, value in self if name != "key"})


class OpenRequest(BaseModel):
    """The frames that the page expects to show after this one."""

    next: list[int] = Field([], max_length=3)


class JobRequest(BaseModel):
    """A job to start. The other fields are the settings of an export."""

    name: Literal["teach", "label", "export"]
    format: str = "coco"
    include_proposed: bool = False


class ClassRequest(BaseModel):
    """A class to add."""

    name: str
