"""The metadata in a taught labeller's safetensors file. Reading it needs no torch."""

import json
from dataclasses import dataclass
from pathlib import Path

from vine_seg_ros.core.errors import VineSegError, needs_extra

FORMAT = 1
METADATA_KEY = "card"  # in the safetensors header


@dataclass(frozen=True)
class LabellerMetadata:
    """How a labeller was taught; the defaults are an untaught one's. Files hold these names."""

    weights: str = "tiny"  # SAM's size or folder
    resolution: int = 640  # frames are encoded with this many pixels, squared
    classes: tuple[str, ...] = ()  # none until it is taught
    finds_objects: bool = False  # whether it was taught on a fully labelled frame, and so proposes
    fingerprint: str = ""  # a checksum of the SAM weights that it was taught on
    run: str = ""  # a hash of the labels and settings that it was taught with
    format: int = FORMAT

    @classmethod
    def read(cls, path: Path) -> "LabellerMetadata":
        """Read it from a labeller's file, or give the defaults if there is no file."""
        if not path.exists():
            return cls()
        with needs_extra("label"):
            from safetensors import SafetensorError, safe_open
        try:
            with safe_open(path, "numpy") as file:
                values = json.loads(file.metadata()[METADATA_KEY])
            if values["format"] > FORMAT:
                raise VineSegError(f"{path} is from a later release; update vine_seg_ros")
            return cls(**{**values, "classes": tuple(values["classes"])})
        except (SafetensorError, KeyError, TypeError, ValueError) as error:
            raise VineSegError(f"{path} is damaged ({error}); delete it and teach again") from error

    def maker(self, threshold: float, all_clicked: bool) -> str:
        """The text stored with this labeller's proposals. It changes whenever they would."""
        if all_clicked:
            source = "clicks alone"
        else:
            source = f"threshold {threshold:g}" if self.finds_objects else "the detector's boxes"
        return f"DropClick {self.run or 'untaught'}, {source}"
