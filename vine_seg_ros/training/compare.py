"""`vine-seg compare`: trains, scores and times the paper's segmenter architectures and ours."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.core.progress import Progress, silent
from vine_seg_ros.datasets.formats.reading import read_labels
from vine_seg_ros.geometry.crops import CROP_SIZE
from vine_seg_ros.perception.runtimes.loading import load_network
from vine_seg_ros.perception.runtimes.model_folder import ModelFolder, file_of
from vine_seg_ros.perception.runtimes.settings import RuntimeSettings
from vine_seg_ros.training.data.splits import split
from vine_seg_ros.training.settings import ARCHITECTURES, ENCODERS, CompareSettings, TrainSettings
from vine_seg_ros.training.train import train_on

TIMED_RUNS = 30


@dataclass(frozen=True)
class ArchitectureScores:
    """One architecture's results."""

    name: str
    iou: float  # the true-box mask IoU
    milliseconds: float  # for one crop
    megabytes: float  # of its float32 graph
    runtime: str


def compare(
    labels: Sequence[Path], out: Path, settings: CompareSettings, progress: Progress = silent
) -> str:
    """Write a model folder for each architecture, `table.md` and `plot.png`. Returns the table."""
    sources = [read_labels(path) for path in labels]
    if not split(sources, settings.hold_out).held_out:
        raise VineSegError("nothing is held out to score on; name scenes or files with --hold-out")
    training = TrainSettings(settings.steps, settings.batch_size, hold_out=settings.hold_out)
    names, scores = settings.only or ARCHITECTURES, {}
    for position, name in enumerate(names):

        def report(step: int, _: int | None, remark: str, position: int = position) -> None:
            progress(position * settings.steps + step, len(names) * settings.steps, names[position])

        stock = "" if name == "ours" else name
        scores[name] = train_on(out / name, "segmenter", sources, training, report, stock)
        if not scores[name]:
            raise VineSegError("what is held out has no masks to score on")
    rows = [_timed(out / name, each["true_box_mask_iou"]) for name, each in scores.items()]
    lines = ["| segmenter | IoU | ms a crop | MB | runtime |", "| --- | --- | --- | --- | --- |"]
    lines += [
        f"| {row.name} | {row.iou:.3f} | {row.milliseconds:.2f} | {row.megabytes:.1f} | "
        f"{row.runtime} |"
        for row in rows
    ]
    (out / "table.md").write_text("\n".join(lines) + "\n")
    _plot(out / "plot.png", rows)
    return "\n".join(lines)


def _timed(folder: Path, iou: float) -> ArchitectureScores:
    """Time a segmenter on this machine's best runtime, in float32, since not all have INT8."""
    loaded = load_network(ModelFolder.open(folder), "segmenter", RuntimeSettings(precision="fp32"))
    crop, times = np.zeros((1, CROP_SIZE, CROP_SIZE, 3), np.uint8), []
    for _ in range(TIMED_RUNS):
        started = time.perf_counter()
        loaded.network(crop)
        times.append(time.perf_counter() - started)
    size = file_of(folder, "segmenter", "fp32").stat().st_size
    return ArchitectureScores(
        folder.name, iou, float(np.median(times)) * 1000, size / 1e6, str(loaded)
    )


def _plot(path: Path, rows: list[ArchitectureScores]) -> None:
    figure = Figure((8, 5), layout="constrained")
    axes = figure.subplots()
    for ending, marker in zip(("ours", *ENCODERS), "*os", strict=True):
        if chosen := [row for row in rows if row.name.endswith(ending)]:
            points = np.array([(row.milliseconds, row.iou) for row in chosen])
            axes.plot(*points.T, marker, label=ending)
    for position, row in enumerate(sorted(rows, key=lambda row: row.milliseconds)):
        point, offset = (row.milliseconds, row.iou), (0, 6 if position % 2 else -13)
        name = row.name.partition("_")[0]
        axes.annotate(name, point, offset, textcoords="offset points", size=8, ha="center")
    axes.legend()
    axes.set(xlabel="milliseconds for a crop", ylabel="IoU on held-out crops", xscale="log")
    figure.savefig(path)
