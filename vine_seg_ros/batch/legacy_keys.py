"""The journal keys of the releases with format 1 models, so that their results are kept.

Those releases hashed the `repr` of their objects. That text is stored format now, so the class and
field names below must stay as they are, whatever is renamed in the code.
"""

import hashlib
from collections.abc import Iterator
from itertools import product
from pathlib import Path

from vine_seg_ros.batch.inference import SegmentSettings
from vine_seg_ros.batch.keys import file_states
from vine_seg_ros.core.fingerprint import non_defaults
from vine_seg_ros.perception.pipeline import Pipeline

MODEL_DEFAULTS = {
    "runtime": "auto",
    "precision": "auto",
    "threads": 0,
    "engine_cache": "",
    "model": "",
    "detector": "",
    "layout": "auto",
}
DETECTION_DEFAULTS = {"confidence": -1.0, "overlap": 0.5, "max_detections": 100, "classes": ()}


def legacy_path_key(recording: Path) -> str:
    """The first half of a legacy key, which depends on the recording's path alone."""
    return _digest(f"PosixPath({str(recording.resolve())!r})")


def legacy_keys(recording: Path, settings: SegmentSettings, pipeline: Pipeline) -> Iterator[str]:
    """The keys under which those releases may have stored this model's results on a recording.

    A setting or manifest field that they lacked, unless it has its default, makes the text longer
    than any that they hashed, so that nothing matches.
    """
    stored = non_defaults(pipeline.manifest)
    implied_by_format_1 = {
        "default_classes": stored["classes"],
        "crop_widths": (128,),
        "needs_vnni": ("detector", "segmenter"),
    }
    manifest = {
        name: each for name, each in stored.items() if each != implied_by_format_1.get(name)
    }
    identity = f"({pipeline.model_hash!r}, Manifest({_arguments(manifest)}))"
    detection = _arguments(DETECTION_DEFAULTS | non_defaults(settings.detection))
    model, files = MODEL_DEFAULTS | non_defaults(settings.model), file_states(recording)

    folders = {settings.model.model, ""}  # the user may have kept a copy of the shipped model
    runtimes = {pipeline.runtime}
    if settings.model.runtime == "auto":  # which then tried OpenVINO before ONNX Runtime
        runtimes.add(pipeline.runtime.replace("onnxruntime ", "openvino "))
    for folder, runtime in product(folders, runtimes):
        recipe = (
            f"Recipe(model=ModelSettings({_arguments(model | {'model': folder})}), "
            f"detection=DetectionSettings({detection}), topic={settings.topic!r})"
        )
        run = f"({files!r}, ({recipe}, {identity!r}, {runtime!r}, True))"
        yield legacy_path_key(recording) + _digest(run)


def _arguments(values: dict[str, object]) -> str:
    return ", ".join(f"{name}={value!r}" for name, value in values.items())


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
