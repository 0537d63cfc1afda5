"""Subcommands that make and check models."""

import logging
from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from vine_seg_ros.cli.evaluate import print_scores
from vine_seg_ros.cli.progress import showing_progress
from vine_seg_ros.cli.projects import ProjectFolder
from vine_seg_ros.core.errors import needs_extra
from vine_seg_ros.labelling.dropclick.settings import WeightSettings
from vine_seg_ros.perception.settings import ModelSettings
from vine_seg_ros.training.settings import (
    AdaptSettings,
    CompareSettings,
    PseudoLabelSettings,
    TrainSettings,
)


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
    paste_from: Annotated[
        list[Path] | None,
        typer.Option(help="Labels whose masked objects are pasted; by default LABELS."),
    ] = None,
    *,
    settings: TrainSettings,
) -> None:
    """Train a network into a model folder. The same command again resumes it."""
    with needs_extra("train"):
        from vine_seg_ros.training.train import train_into
    with showing_progress("training") as progress:
        scores = train_into(out, network.value, labels, settings, progress, paste_from or [])
    print_scores(scores)
    typer.echo(f"Wrote {out}; curves and predictions are in {out / 'training'}")


def pseudo_label(
    project: ProjectFolder,
    sources: Annotated[
        list[Path] | None,
        typer.Argument(help="Labels with boxes, or recordings; by default the project's frames."),
    ] = None,
    masks: Annotated[
        Path | None, typer.Option(help="The few labelled masks; by default the reviewed frames'.")
    ] = None,
    *,
    settings: PseudoLabelSettings,
    weights: WeightSettings,
    model: ModelSettings,
) -> None:
    """Make a mask for every box or detection, as proposals in a project."""
    with needs_extra("label,train"):
        from vine_seg_ros.labelling.pseudo_labels import pseudo_label as job

        with showing_progress("pseudo-labelling") as progress:
            made = job.pseudo_label(
                project, sources or [], masks, settings, weights, model, progress
            )
    typer.echo(
        f"Proposed {made.objects} masks in {made.frames} frames; {made.reviewed} were reviewed"
    )
    typer.echo(
        f"{made.flagged} are flagged, and come first in the page's grid; see {made.histograms}"
    )


def compare(
    labels: Annotated[list[Path], typer.Argument(help="Labels or projects with masks.")],
    out: Annotated[Path, typer.Option(help="For the table, the plot and a model folder of each.")],
    *,
    settings: CompareSettings,
) -> None:
    """Train, score and time the paper's segmenters beside ours. The same command resumes it."""
    with needs_extra("train"):
        from vine_seg_ros.training.compare import compare as run

        with showing_progress("comparing") as progress:
            typer.echo(run(labels, out, settings, progress))


def adapt(
    project: ProjectFolder,
    out: Annotated[Path, typer.Option(help="The model folder to write.")],
    *,
    settings: AdaptSettings,
) -> None:
    """Fine-tune both networks on a project, and report what that gained. It resumes."""
    with needs_extra("train"):
        from vine_seg_ros.training.adapt.adapt import adapt as run
    with showing_progress("adapting") as progress:
        typer.echo(run(project, out, settings, progress))
    typer.echo(f"Wrote {out}; the pictures are in {out / 'report'}")


def doctor(*, settings: ModelSettings) -> None:
    """Build, check and time the model on every runtime, and print a report that you can send."""
    from vine_seg_ros.perception.doctor.report import report

    logging.getLogger("vine_seg_ros.perception").setLevel(logging.WARNING)  # the report says it
    for line in report(settings):
        typer.echo(line)
