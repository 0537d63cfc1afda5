"""Subcommands that make and check models."""

import json
import logging
from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from vine_seg_ros.cli.progress import showing_progress
from vine_seg_ros.core.errors import VineSegError, needs_extra
from vine_seg_ros.perception.settings import ModelSettings
from vine_seg_ros.training.settings import TrainSettings


class NetworkName(str, Enum):
    """The two networks of a model."""

    DETECTOR = "detector"
    SEGMENTER = "segmenter"


def train(
    network: NetworkName,
    labels: Annotated[
        list[Path],
        typer.Argument(
            help="Labels or projects. Sources get equal shares; name one twice to double it."
        ),
    ],
    out: Annotated[Path, typer.Option(help="The model folder to write.")],
    *,
    settings: TrainSettings,
) -> None:
    """Train a network into a model folder. The same command again resumes it."""
    with needs_extra("train"):
        from vine_seg_ros.workflows.train import train_into
    with showing_progress("training") as progress:
        scores = train_into(out, network.value, labels, settings, progress)
    _print_scores(scores)
    typer.echo(f"Wrote {out}; curves and predictions are in {out / 'training'}")


def evaluate(
    predicted: Annotated[Path, typer.Argument(help="Labels with scores, or a project.")],
    true: Annotated[Path, typer.Argument(help="Labels, or a project.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Score boxes and masks. For AP, predict with a low --confidence, such as 0.01."""
    from vine_seg_ros.workflows.evaluate import evaluate_files

    scores = evaluate_files(predicted, true)
    if as_json:
        typer.echo(json.dumps(scores))
    else:
        _print_scores(scores)


def doctor(*, settings: ModelSettings) -> None:
    """Build, check and time the model on every runtime that this machine has."""
    from vine_seg_ros.workflows.doctor import SHAPE, TRUNKS, examine

    logging.getLogger("vine_seg_ros.perception").setLevel(logging.WARNING)  # the table says it
    working = []
    for finding in examine(settings):
        if finding.milliseconds is None:
            typer.echo(f"{finding.runtime:<17} unavailable: {finding.detail}")
        else:
            working.append(finding.runtime)
            typer.echo(
                f"{finding.runtime:<17} ok, {finding.milliseconds:.1f} ms a frame: {finding.detail}"
            )
    if not working:
        raise VineSegError("no runtime can run this model")
    typer.echo(
        f"Timed at {SHAPE[1]}×{SHAPE[0]} with {TRUNKS} trunks. These settings run on {working[0]}."
    )


def _print_scores(scores: dict[str, float]) -> None:
    for name, value in scores.items():
        typer.echo(f"{name:<18} {value if isinstance(value, int) else format(value, '.3f')}")
