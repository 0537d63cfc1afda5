"""Shares recordings out among the workers of a Dask cluster, a whole one to each."""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from distributed import Client, as_completed

from vine_seg_ros.batch.inference import (
    Recipe,
    WorkItem,
    identity_of,
    inferred,
    items_of,
    result_row,
)
from vine_seg_ros.batch.journal import Row
from vine_seg_ros.batch.pipeline_pool import PipelinePool
from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.recordings.inputs import open_recording

SECONDS_TO_CONNECT = 10
_loaded = threading.local()  # a pipeline serves one thread
_loading = threading.Lock()  # two threads that are the first to use OpenVINO can deadlock in it


def on_cluster(
    address: str, tasks: Sequence[WorkItem], recipe: Recipe, identity: str, names: dict[int, str]
) -> Iterator[tuple[WorkItem, list[Row]]]:
    """Each task with its rows, as it ends. Dask gives a dead worker's tasks to the others."""
    files = {name: getattr(recipe.model, name) for name in ("model", "detector")}
    absolute = {
        name: str(Path(path).expanduser().absolute()) for name, path in files.items() if path
    }
    recipe = replace(recipe, model=replace(recipe.model, threads=1, **absolute))
    try:
        client = Client(address, timeout=SECONDS_TO_CONNECT)
    except (OSError, ValueError) as error:
        raise VineSegError(f"no Dask scheduler answers at {address}: {error}") from error
    with client:
        shared = recipe, identity, names
        running = {
            client.submit(_work, each.path.absolute(), each.start, *shared, pure=False): each
            for each in tasks
        }
        for future in as_completed(list(running)):
            task, rows = running.pop(future), []
            try:
                rows, task.failure = future.result()
            except Exception as error:  # also that it has killed every worker that tried it
                task.fail(error)
            future.release()
            yield task, rows


def _work(
    path: Path, start: int, recipe: Recipe, identity: str, names: dict[int, str]
) -> tuple[list[Row], str]:
    if getattr(_loaded, "of", None) != (recipe, identity):
        with _loading:
            _loaded.pipelines = PipelinePool(recipe.model, recipe.detection, None)
        if identity_of(_loaded.pipelines.first) != identity:
            _loaded.of = None
            raise VineSegError("a worker has another model; install the same version on all")
        _loaded.of = recipe, identity
    task = WorkItem(path, start=start, recording=open_recording(path, recipe.topic))
    rows = [
        result_row(each.frame, each.found, names)
        for each in inferred(items_of([task]), _loaded.pipelines)
        if each.frame and each.found is not None
    ]
    return rows, task.failure
