"""The model folder: a manifest and, for each network, graphs, weights and a probe."""

import json
from dataclasses import asdict, dataclass
from importlib import resources
from pathlib import Path

from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.core.files import replacing
from vine_seg_ros.geometry.crops import CROP_SIZE, CROP_STEP

FORMAT = 2
NETWORKS = ("detector", "segmenter")
SUFFIXES = {
    "fp32": "onnx",
    "fp16": "fp16.onnx",
    "int8": "int8.onnx",
    "int8-openvino": "int8-openvino.onnx",
    "weights": "safetensors",
    "probe": "probe.npz",
}


@dataclass(frozen=True)
class Manifest:
    """manifest.json: what the pipeline must know about a model besides its graphs."""

    classes: tuple[str, ...]
    input_size: int  # a frame's longer side, as the detector sees it
    confidence: float  # the default threshold
    int8: tuple[str, ...]  # the networks whose INT8 graph measured as accurate as float32
    default_classes: tuple[str, ...]  # those that are reported unless the user names others
    crop_widths: tuple[int, ...]  # the numbers of a crop's columns that the segmenter takes
    needs_vnni: tuple[str, ...] = ()  # those whose INT8 graph has 8-bit weights, as in format 1

    def __post_init__(self) -> None:
        if not self.classes or not all(isinstance(name, str) for name in self.classes):
            raise ValueError("classes must be a list of names")
        if self.input_size not in range(64, 2049, 32) or not 0 < self.confidence <= 1:
            raise ValueError(
                "input_size must be a multiple of 32 from 64 to 2048, and confidence from 0 to 1"
            )
        if not self.default_classes or not set(self.default_classes) <= set(self.classes):
            raise ValueError("default_classes must name some of the classes")
        allowed = range(CROP_STEP, CROP_SIZE + 1, CROP_STEP)
        if self.crop_widths != tuple(w for w in allowed if w in (*self.crop_widths, CROP_SIZE)):
            raise ValueError(
                f"crop_widths must be ascending multiples of {CROP_STEP} that end in {CROP_SIZE}"
            )

    def write(self, folder: Path) -> None:
        """Store it with the format's version."""
        with replacing(folder / "manifest.json") as scratch:
            scratch.write_text(json.dumps({"format": FORMAT, **asdict(self)}, indent=2) + "\n")


@dataclass(frozen=True)
class ModelFolder:
    """A folder whose manifest has been read."""

    path: Path
    manifest: Manifest

    @classmethod
    def open(cls, path: str | Path | None = None) -> "ModelFolder":
        """Open a folder; without one, the shipped model."""
        folder = Path(path).expanduser() if path else shipped_model()
        file = folder / "manifest.json"
        if not file.is_file():
            raise VineSegError(f"{folder} is not a model folder: it has no manifest.json")
        try:
            fields = json.loads(file.read_bytes())
            if int(fields["format"]) == 1:
                fields |= {
                    "default_classes": fields["classes"],
                    "crop_widths": [CROP_SIZE],
                    "needs_vnni": NETWORKS,
                }
            elif int(fields["format"]) != FORMAT:
                raise VineSegError(
                    f"{file} has format {fields['format']!r}, and this release reads 1 to "
                    f"{FORMAT}; upgrade vine_seg_ros"
                )
            if not isinstance(fields["classes"], list):
                raise TypeError("classes must be a list of names")
            return cls(
                folder,
                Manifest(
                    tuple(fields["classes"]),
                    int(fields["input_size"]),
                    float(fields["confidence"]),
                    tuple(fields["int8"]),
                    tuple(fields["default_classes"]),
                    tuple(map(int, fields["crop_widths"])),
                    tuple(fields["needs_vnni"]),
                ),
            )
        except KeyError as error:
            raise VineSegError(f"{file} lacks {error}") from error
        except (ValueError, TypeError, OverflowError, RecursionError) as error:
            raise VineSegError(f"{file} is damaged: {error}") from error


def shipped_model() -> Path:
    """The folder that comes with the package."""
    return Path(str(resources.files("vine_seg_ros") / "models"))


def file_of(folder: Path, network: str, kind: str) -> Path:
    """Where a folder keeps one of a network's files; `kind` is a key of `SUFFIXES`."""
    return folder / f"{network}.{SUFFIXES[kind]}"
