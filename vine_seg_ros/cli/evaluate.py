"""The subcommand that scores predictions against labels."""

import json
from pathlib import Path
from typing import Annotated

import typer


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
        print_scores(scores)


def print_scores(scores: dict[str, float]) -> None:
    """A line for each: its name, then its value."""
    for name, value in scores.items():
        typer.echo(f"{name:<18} {value if isinstance(value, int) else format(value, '.3f')}")
