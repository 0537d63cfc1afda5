"""Subcommands that work on recordings."""

import json
import logging
import os
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from vine_seg_ros.cli.progress import showing_progress
from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.perception.settings import DetectionSettings, ModelSettings
from vine_seg_ros.recordings.settings import MapSettings, PlaySettings
from vine_seg_ros.simulation.settings import RenderSettings

INPUT_HELP = "A bag, a video, a folder of images or an image."
Inputs = Annotated[list[Path], typer.Argument(metavar="INPUT...", help=INPUT_HELP)]
Topic = Annotated[
    str | None, typer.Option(help="A bag's image topic, if it has several in colour.")
]


def segment(
    inputs: Inputs,
    out: Annotated[Path, typer.Option(help="The folder for instances.json.")],
    video: Annotated[bool, typer.Option("--video", help="Also write overlay.mp4.")] = False,
    bag: Annotated[bool, typer.Option("--bag", help="Also write the node's topics.")] = False,
    with_map: Annotated[
        bool, typer.Option("--map", help="Also write vines.csv and plan.svg, from a bag with TF.")
    ] = False,
    cluster: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler, to run the inputs on.")
    ] = None,
    boxes: Annotated[
        Path | None, typer.Option(help="Labels or a project to segment, in place of detecting.")
    ] = None,
    topic: Topic = None,
    *,
    model: ModelSettings,
    detection: DetectionSettings,
    mapping: MapSettings,
) -> None:
    """Find and segment the trunks in recordings. The same command resumes."""
    from vine_seg_ros.batch.inference import SegmentSettings
    from vine_seg_ros.batch.outputs import ExtraOutputs
    from vine_seg_ros.batch.segment import segment

    given = None
    if boxes:
        from vine_seg_ros.datasets.formats.reading import read_labels  # slow to import

        given = read_labels(boxes, proposed=True)
    extras = ExtraOutputs(video, bag, mapping if with_map else None)
    with showing_progress("segmenting") as progress:
        done = segment(
            inputs, out, SegmentSettings(model, detection, topic), given, extras, cluster, progress
        )
    kind = "objects" if len(done.classes) > 1 else "trunks"
    typer.echo(f"{done.objects} {kind} in {done.frames} frames: {out / 'instances.json'}")
    if done.mapped:
        typer.echo(f"{done.mapped.vines} vines and {done.mapped.gaps} gaps: {out / 'vines.csv'}")
    if done.failures:
        listing = "".join(f"\n  {each}" for each in done.failures)
        raise VineSegError(f"{len(done.failures)} of {len(inputs)} inputs failed:{listing}")


def info(
    recording: Annotated[
        Path, typer.Argument(metavar="INPUT", help=f"{INPUT_HELP} Or a project, or gaze.")
    ],
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    quick: Annotated[
        bool, typer.Option("--quick", help="Trust the index, and decode only the first frame.")
    ] = False,
    topic: Topic = None,
) -> None:
    """Say what a recording holds, and what of it is damaged."""
    from vine_seg_ros.cli.info import describe

    logging.getLogger("vine_seg_ros.recordings").setLevel(logging.ERROR)  # the report says it
    with showing_progress("reading") as progress:
        facts = describe(recording, topic, quick, progress)
    if as_json:
        typer.echo(json.dumps(facts))
        return
    topics, damage = facts.pop("topics", []), facts.pop("damage", [])
    lines = [
        f"{name.replace('_', ' '):<18} {', '.join(value) if isinstance(value, list) else value}"
        for name, value in facts.items()
    ]
    lines += ["{name} ({type}), {messages} messages: {holds}".format(**each) for each in topics]
    for line in lines + [f"damage: {each}" for each in damage]:
        typer.echo("".join(each if each.isprintable() else "?" for each in line))


def play(
    recording: Annotated[Path, typer.Argument(metavar="INPUT", help=INPUT_HELP)],
    *,
    settings: PlaySettings,
) -> None:
    """Publish a recording's frames on `image`, and a bag's topics under their own names."""
    # Only `nodes` may import ROS, so this process becomes that node.
    arguments = ["--ros-args"]
    for name, value in {"input": str(recording), **asdict(settings)}.items():
        arguments += ["-p", f"{name}:={json.dumps(value, ensure_ascii=False)}"]
    os.execv(sys.executable, [sys.executable, "-m", "vine_seg_ros.nodes.player", *arguments])


def render(
    out: Annotated[Path, typer.Argument(help="A new folder.")],
    *,
    settings: RenderSettings,
) -> None:
    """Write a synthetic row as a bag with truth.csv, or labelled stills for training."""
    from vine_seg_ros.datasets.render_stills import render_stills
    from vine_seg_ros.recordings.bags.render_row import render_row

    if out.exists():
        if any(out.iterdir()):
            raise VineSegError(f"{out} is not empty; choose a new folder")
        out.rmdir()  # rosbags refuses a folder that exists
    with showing_progress("rendering") as progress:
        if settings.stills:
            shape = settings.height, settings.width
            render_stills(out, settings.frames, shape, settings.seed, progress, settings.posts)
        else:
            render_row(out, settings, progress)
    typer.echo(f"Wrote {settings.frames} synthetic frames to {out}")
