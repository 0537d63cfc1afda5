"""Several copies of a pipeline, so that each core can take frames of its own."""

import logging
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from queue import SimpleQueue

import cv2

from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.core.machine.cpu import default_threads
from vine_seg_ros.perception.pipeline import Pipeline
from vine_seg_ros.perception.settings import DetectionSettings, ModelSettings

log = logging.getLogger(__name__)
LEAST_FRAMES_FOR_SEVERAL = 200  # with fewer, loading more pipelines takes longer than it saves


class PipelinePool:
    """One single-threaded pipeline for each core, which is faster than one that uses all cores."""

    def __init__(
        self, model: ModelSettings, detection: DetectionSettings, frames: int | None
    ) -> None:
        """Load the first pipeline. It is the only one on a GPU, or if `frames` is a small count."""
        long = frames is None or frames >= LEAST_FRAMES_FOR_SEVERAL
        self._model = replace(model, threads=1) if long else model
        self.first = Pipeline(self._model, detection)
        several = long and not self.first.segmenter.network.on_gpu
        self.size = (model.threads or default_threads()) if several else 1
        self._idle: SimpleQueue[Pipeline] = SimpleQueue()
        self._idle.put(self.first)

    @contextmanager
    def loading_in_background(self) -> Iterator[None]:
        """Load the other pipelines on a thread, while the block uses those that are ready."""
        if self.size == 1:
            yield
            return
        # One at a time, and after the first: OpenVINO can deadlock if two threads start it at once.
        loader, opencv_threads = ThreadPoolExecutor(1), cv2.getNumThreads()
        for _ in range(self.size - self._idle.qsize()):
            loader.submit(self._load_another)
        cv2.setNumThreads(1)  # the cores are busy, so its own threads would only wait for them
        try:
            yield
        finally:
            loader.shutdown(cancel_futures=True)
            cv2.setNumThreads(opencv_threads)

    @contextmanager
    def borrowed(self) -> Iterator[Pipeline]:
        """A pipeline that no other thread uses during the block; it waits for one if need be."""
        pipeline = self._idle.get()
        try:
            yield pipeline
        finally:
            self._idle.put(pipeline)

    def _load_another(self) -> None:
        try:
            self._idle.put(Pipeline(self._model, self.first.detection))
        except (VineSegError, OSError, MemoryError) as error:
            log.warning(
                "Going on with fewer threads, since one could not load the model: %s", error
            )
