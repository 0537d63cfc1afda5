"""The entry point: gathers the subcommands and turns errors into messages."""

import atexit
import gc
import logging
import signal
import sys

import typer

from vine_seg_ros.cli import evaluate, frames, labelling, models, projects
from vine_seg_ros.cli.options import with_settings
from vine_seg_ros.core.errors import VineSegError, needs_extra

app = typer.Typer(
    help="Find and segment vine trunks.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    frames.segment,
    frames.info,
    frames.play,
    frames.render,
    projects.collect,
    projects.import_,
    projects.export,
    labelling.teach,
    labelling.label,
    labelling.gaze,
    labelling.serve,
    labelling.fetch_weights,
    models.train,
    models.pseudo_label,
    models.compare,
    models.adapt,
    evaluate.evaluate,
    models.doctor,
):
    app.command(command.__name__.strip("_").replace("_", "-"))(with_settings(command))


def main() -> None:
    """Run `vine-seg`."""
    logging.basicConfig(format="%(message)s")
    logging.getLogger("vine_seg_ros").setLevel(logging.INFO)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that scratch files are removed
    # Searching the imported modules for garbage, at the start and at exit, takes 0.1 s a command.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    try:
        with needs_extra("cpu"):
            app(prog_name="vine-seg")
    except (VineSegError, OSError) as error:
        sys.exit(f"error: {error}")
