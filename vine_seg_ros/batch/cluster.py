"""Distributes recordings over the workers of a Dask cluster. A recording is never split."""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from distributed import Client, as_completed

from vine_seg_ros.batch.inference import (
    SegmentSettings,
    WorkItem,
    frames_to_do,
    model_fingerprint,
    run_inference,
    stored_result,
)
from vine_seg_ros.batch.journal import StoredResult
from vine_seg_ros.batch.pipeline_pool import PipelinePool
from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.recordings.inputs import open_recording

SECONDS_TO_CONNECT = 10
_loaded = threading.local()  # each of a worker's threads keeps a pipeline of its own
_loading = threading.Lock()  # two threads that are the first to use OpenVINO can deadlock in it


def on_cluster(
    address: str,
    tasks: Sequence[WorkItem],
    settings: SegmentSettings,
    fingerprint: str,
    names: dict[int, str],
) -> Iterator[tuple[WorkItem, list[StoredResult]]]:
    """Yield each input with its results when it ends. Dask reassigns a dead worker's inputs.

    A worker refuses to work unless its model has this `model_fingerprint`.
    """
    files = {name: getattr(settings.model, name) for name in ("model", "detector")}
    absolute = {
        name: str(Path(path).expanduser().absolute()) for name, path in files.items() if path
    }
    settings = replace(settings, model=replace(settings.model, threads=1, **absolute))
    try:
        client = Client(address, timeout=SECONDS_TO_CONNECT)
    except (OSError, ValueError) as error:
        raise VineSegError(f"no Dask scheduler answers at {address}: {error}") from error
    with client:
        shared = settings, fingerprint, names
        running = {
            client.submit(
                _segment_on_worker, each.path.absolute(), each.start, *shared, pure=False
            ): each
            for each in tasks
        }
        for future in as_completed(list(running)):
            task, results = running.pop(future), []
            try:
                results, task.failure = future.result()
            except Exception as error:  # also Dask's own, if the input killed each worker in turn
                task.fail(error)
            future.release()
            yield task, results


def _segment_on_worker(
    path: Path, start: int, settings: SegmentSettings, fingerprint: str, names: dict[int, str]
) -> tuple[list[StoredResult], str]:
    if getattr(_loaded, "key", None) != (settings, fingerprint):
        with _loading:
            _loaded.pipelines = PipelinePool(settings.model, settings.detection, None)
        if model_fingerprint(_loaded.pipelines.first) != fingerprint:
            _loaded.key = None
            raise VineSegError("a worker has another model; install the same version on all")
        _loaded.key = settings, fingerprint
    task = WorkItem(path, start=start, recording=open_recording(path, settings.topic))
    results = [
        stored_result(each.frame, each.found, names)
        for each in run_inference(frames_to_do([task]), _loaded.pipelines)
        if each.frame and each.found is not None
    ]
    return results, task.failure
