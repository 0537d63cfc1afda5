"""What a taught labeller's file says about itself. Reading it needs no torch."""

import json
from dataclasses import dataclass
from pathlib import Path

from vine_seg_ros.core.errors import VineSegError, needs_extra

FORMAT = 1


@dataclass(frozen=True)
class LabellerMetadata:
    """The defaults are those of an untaught labeller."""

    weights: str = "tiny"
    resolution: int = 640
    classes: tuple[str, ...] = ()  # none until it is taught
    finds_objects: bool = False  # whether it has seen a frame in which everything was labelled
    fingerprint: str = ""  # tells one SAM from another
    run: str = ""  # tells one teaching from another
    format: int = FORMAT

    @classmethod
    def read(cls, path: Path) -> "LabellerMetadata":
        """The card in a taught file, or the default where there is no file."""
        if not path.exists():
            return cls()
        with needs_extra("label"):
            from safetensors import SafetensorError, safe_open
        try:
            with safe_open(path, "numpy") as file:
                values = json.loads(file.metadata()["card"])
            if values["format"] > FORMAT:
                raise VineSegError(f"{path} is from a later release; update vine_seg_ros")
            return cls(**{**values, "classes": tuple(values["classes"])})
        except (SafetensorError, KeyError, TypeError, ValueError) as error:
            raise VineSegError(f"{path} is damaged ({error}); delete it and teach again") from error

    def maker(self, threshold: float, all_clicked: bool) -> str:
        """Names whatever decides this labeller's proposals."""
        if all_clicked:
            source = "clicks alone"
        else:
            source = f"threshold {threshold:g}" if self.finds_objects else "the detector's boxes"
        return f"DropClick {self.run or 'untaught'}, {source}"
