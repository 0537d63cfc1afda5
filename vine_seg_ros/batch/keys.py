"""The keys under which the journal stores results. Results are reused only under the same key."""

from pathlib import Path

from vine_seg_ros.batch.inference import SegmentSettings, model_fingerprint
from vine_seg_ros.core.fingerprint import fingerprint, non_defaults
from vine_seg_ros.perception.pipeline import Pipeline
from vine_seg_ros.recordings.bags.files import bag_path


def run_fingerprint(settings: SegmentSettings, pipeline: Pipeline, detects: bool) -> str:
    """All that decides a result, except the recording. `detects` is False with `--boxes`."""
    return fingerprint(
        non_defaults(settings.model),
        non_defaults(settings.detection),
        settings.topic,
        model_fingerprint(pipeline),
        pipeline.runtime,
        detects,
    )


def key_of(recording: Path, run: str) -> str:
    """A fingerprint of the recording's path, followed by one of its files and of the run."""
    return fingerprint(recording.resolve()) + fingerprint(file_states(recording), run)


def file_states(recording: Path) -> list[tuple[str, int, int]]:
    """The relative name, size in bytes and modification time of each of a recording's files."""
    root = bag_path(recording)
    files = sorted(each for each in (root, *root.rglob("*")) if each.is_file())
    return [
        (str(each.relative_to(root)), each.stat().st_size, each.stat().st_mtime_ns)
        for each in files
        if not each.name.startswith((".", "instances.json"))  # --out may be inside an INPUT
    ]
