"""A run's losses as a table and a picture."""

import csv
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from vine_seg_ros.training.loop import History


def write_curves(stem: Path, history: History) -> None:
    """Write `stem`.csv with every step, and `stem`.png smoothed."""
    with stem.with_suffix(".csv").open("w", newline="") as stream:
        table = csv.DictWriter(stream, ["step", *history[0]])
        table.writeheader()
        table.writerows({"step": step, **losses} for step, losses in enumerate(history, 1))

    window = max(len(history) // 100, 1)
    figure = Figure((7, 4), layout="constrained")
    axes = figure.subplots()
    for part in history[0]:
        smooth = np.convolve(
            [losses[part] for losses in history], np.ones(window) / window, "valid"
        )
        axes.plot(np.arange(len(smooth)) + window, smooth, label=part)
    axes.set(xlabel="step", ylabel=f"training loss, mean of {window} steps", yscale="log")
    axes.legend()
    figure.savefig(stem.with_suffix(".png"), dpi=120)
