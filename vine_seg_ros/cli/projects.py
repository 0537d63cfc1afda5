"""Subcommands that add to a project and export it."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from vine_seg_ros.cli.frames import Inputs, Topic
from vine_seg_ros.cli.progress import showing_progress
from vine_seg_ros.datasets.settings import CollectSettings, ExportSettings

ProjectFolder = Annotated[Path, typer.Option("--project", help="The project's folder.")]


def collect(
    inputs: Inputs, project: ProjectFolder, topic: Topic = None, *, settings: CollectSettings
) -> None:
    """Add frames to a project, which is made if there is none."""
    from vine_seg_ros.datasets import collect as job
    from vine_seg_ros.datasets.project.project import Project
    from vine_seg_ros.recordings.inputs import open_recording

    recordings = [open_recording(path, topic) for path in inputs]
    with Project.open(project, create=True) as opened, showing_progress("collecting") as progress:
        result = job.collect(opened, recordings, settings.count, progress)
    typer.echo(f"Added {result.added} frames to {project}")
    _remark(Counter({"were there already": result.picked - result.added}))
    if result.picked < settings.count:
        typer.echo(f"  Only {result.picked} are sharp and different enough")


def import_(
    labels: Annotated[
        Path, typer.Argument(help="COCO, YOLO, VOC, labelme, masks, crops or another project.")
    ],
    project: ProjectFolder,
    replace: Annotated[
        bool, typer.Option("--replace", help="Imported labels replace a frame's own.")
    ] = False,
) -> None:
    """Add labels, as reviewed, with their images."""
    from vine_seg_ros.datasets.import_labels import import_labels

    with showing_progress("importing") as progress:
        result = import_labels(project, labels, replace, progress)
    typer.echo(
        f"Read {result.objects} objects: {result.added} frames are new to {project}, "
        f"and {result.matched} matched frames that it had"
    )
    _remark(result.remarks)


def export(
    project: ProjectFolder,
    out: Annotated[Path, typer.Option(help="A new or empty folder, or an untouched export.")],
    *,
    settings: ExportSettings,
) -> None:
    """Write a project's reviewed labels, with their images."""
    from vine_seg_ros.datasets.project.project import Project
    from vine_seg_ros.labelling.jobs.definitions import ExportJob
    from vine_seg_ros.labelling.jobs.runner import run_job

    with Project.open(project) as opened:
        typer.echo(run_job(opened, ExportJob(out, settings), showing_progress("exporting")))


def _remark(counts: Counter[str]) -> None:
    for reason, count in (+counts).items():
        typer.echo(f"  {count} {reason}")
