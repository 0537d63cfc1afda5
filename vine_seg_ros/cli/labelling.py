"""Subcommands that label a project."""

from pathlib import Path
from typing import Annotated

import typer

from vine_seg_ros.cli.progress import showing_progress
from vine_seg_ros.cli.projects import ProjectFolder
from vine_seg_ros.core.errors import needs_extra
from vine_seg_ros.labelling.dropclick import weights as sam_weights
from vine_seg_ros.labelling.dropclick.settings import LabelSettings, TeachSettings, WeightSettings
from vine_seg_ros.labelling.gaze.settings import FixationSettings, GazeSettings
from vine_seg_ros.web.settings import ServeSettings


def teach(project: ProjectFolder, *, weights: WeightSettings, settings: TeachSettings) -> None:
    """Fine-tune the labeller on the reviewed frames. The same command again resumes it."""
    from vine_seg_ros.datasets.project.project import Project
    from vine_seg_ros.labelling.jobs.definitions import TeachJob
    from vine_seg_ros.labelling.jobs.runner import run_job

    with Project.open(project) as opened:
        typer.echo(run_job(opened, TeachJob(weights, settings), showing_progress("teaching")))


def label(
    project: ProjectFolder,
    clicks: Annotated[
        Path | None, typer.Option(help="A CSV of file_name,x,y: one click on each of some objects.")
    ] = None,
    all_clicked: Annotated[
        bool, typer.Option("--all-clicked", help="Every object has a click; propose no others.")
    ] = False,
    *,
    weights: WeightSettings,
    settings: LabelSettings,
) -> None:
    """Propose labels for the frames that are not reviewed."""
    from vine_seg_ros.datasets.project.project import Project
    from vine_seg_ros.labelling.jobs.definitions import LabelJob
    from vine_seg_ros.labelling.jobs.runner import run_job
    from vine_seg_ros.labelling.label import add_clicks

    with Project.open(project) as opened:
        if clicks:
            typer.echo(f"Read {add_clicks(opened, clicks)} clicks")
        job = LabelJob(weights, settings, all_clicked)
        typer.echo(run_job(opened, job, showing_progress("labelling")))


def gaze(
    recording: Annotated[Path, typer.Argument(help="An eye tracker's folder, or its gaze file.")],
    project: ProjectFolder,
    *,
    reading: FixationSettings,
    settings: GazeSettings,
    weights: WeightSettings,
    labelling: LabelSettings,
) -> None:
    """Add the frames that a person looked at, with proposals for what they saw."""
    from vine_seg_ros.labelling.gaze.label import label_by_gaze

    with showing_progress("labelling") as progress:
        made = label_by_gaze(recording, project, reading, settings, weights, labelling, progress)
    typer.echo(f"{made.fixations} fixations gave {made.objects} objects in {made.frames} frames")
    if any(made.offset):
        typer.echo(
            "The tracker was off by ({:.0f}, {:.0f}) pixels".format(
                *(-each for each in made.offset)
            )
        )
    typer.echo(f"The heat map is in {made.heat_maps}")


def serve(
    project: ProjectFolder,
    *,
    settings: ServeSettings,
    weights: WeightSettings,
    labelling: LabelSettings,
    teaching: TeachSettings,
) -> None:
    """Open a project in the browser, which is made if there is none."""
    with needs_extra("label"):
        from vine_seg_ros.web.server import serve as run

    run(project, settings, weights, labelling, teaching)


def fetch_weights(
    out: Annotated[
        Path | None, typer.Option(help="A folder to copy to a robot; by default the hub's cache.")
    ] = None,
    *,
    weights: WeightSettings,
) -> None:
    """Download what labelling needs, for use offline."""
    typer.echo(f"SAM 2.1 is in {sam_weights.fetch_weights(weights.weights or 'tiny', out)}")
