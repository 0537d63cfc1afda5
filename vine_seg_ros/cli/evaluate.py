"""The subcommand that scores predictions against labels."""

import json
from dataclasses import asdict, fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from vine_seg_ros.evaluation.settings import EvaluateSettings

if TYPE_CHECKING:
    from vine_seg_ros.evaluation.evaluate import Report

COLUMNS = ("objects", "kept", "found", "false", "ap50", "recall", "precision", "on_other_class")
CONFIDENCE_SOURCES = {
    "given": "from --confidence",
    "model": "the model's threshold",
    "none": "the predictions record no threshold; give one with --confidence",
}


def evaluate(
    predicted: Annotated[Path, typer.Argument(help="Labels with scores, or a project.")],
    true: Annotated[Path, typer.Argument(help="Labels, or a project.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    out: Annotated[
        Path | None, typer.Option(help="A folder for pictures of the worst misses and false boxes.")
    ] = None,
    *,
    settings: EvaluateSettings,
) -> None:
    """Score each class in each folder. For AP, predict with a low --confidence, such as 0.01."""
    from vine_seg_ros.evaluation.evaluate import evaluate_by_class, read_both
    from vine_seg_ros.evaluation.mistake_sheets import write_sheets

    report = evaluate_by_class(*read_both(predicted, true), settings)
    if as_json:
        typer.echo(json.dumps(_as_json(report)))
    else:
        _print_report(report)
    if out:
        sheets = write_sheets(out, report.classes)
        lines = [f"Wrote {each}" for each in sheets] or ["There is no miss or false box to draw"]
        typer.echo("\n".join(lines), err=as_json)


def print_scores(scores: dict[str, float]) -> None:
    """Print each score on a line of its own."""
    for name, value in scores.items():
        typer.echo(f"{name:<18} {_number(value)}")


def _as_json(report: "Report") -> dict[str, Any]:
    parts = {each.name: getattr(report, each.name) for each in fields(report)}
    parts["classes"] = {
        name: {
            "folders": {folder: asdict(row) for folder, row in scores.folders.items()},
            "total": asdict(scores.total),
            "mean": asdict(scores.mean),
        }
        for name, scores in report.classes.items()
    }
    return {**parts.pop("overall"), **parts}


def _print_report(report: "Report") -> None:
    print_scores(report.overall)
    typer.echo(
        f"\nBoxes are kept from a score of {report.confidence:g} "
        f"({CONFIDENCE_SOURCES[report.confidence_source]}), "
        f"and match from an IoU of {report.match_iou:g}."
    )
    table = [["class", "folder", *COLUMNS]]
    for name, scores in report.classes.items():
        summary = [("(total)", scores.total), ("(mean)", scores.mean)] * (len(scores.folders) > 1)
        for folder, row in (*scores.folders.items(), *summary):
            table.append([name, folder, *(_number(getattr(row, key, None)) for key in COLUMNS)])
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for line in table:
        sides = "<<" + ">" * len(COLUMNS)
        cells = zip(line, sides, widths, strict=True)
        typer.echo("  ".join(f"{cell:{side}{width}}" for cell, side, width in cells))
    for name, objects in report.not_predicted.items():
        counted = f"; its {objects} objects count as missed in the overall scores" * bool(objects)
        typer.echo(f"{name}: not predicted{counted}")
    for name in report.not_labelled:
        typer.echo(f"{name}: predicted but not labelled, so not scored")


def _number(value: float | None) -> str:
    return "-" if value is None else str(value) if isinstance(value, int) else f"{value:.3f}"
