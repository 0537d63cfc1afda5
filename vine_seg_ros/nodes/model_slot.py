"""The running model, and its replacement while that loads."""

import threading
from concurrent.futures import Future, wait

from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.perception.pipeline import Pipeline
from vine_seg_ros.perception.settings import DetectionSettings, ModelSettings

# Long enough to tell the caller of most failures; an engine build goes on in the background.
SECONDS_TO_ANSWER = 2.0


class ModelSlot:
    """Used by the executor's thread alone; the inference thread only reads `pipeline`."""

    def __init__(self, settings: ModelSettings, detection: DetectionSettings) -> None:
        self.pipeline = Pipeline(settings, detection)
        self.running = settings
        self._loading: tuple[ModelSettings, Future[Pipeline]] | None = None

    @property
    def loading(self) -> bool:
        """Whether a replacement is on its way."""
        return self._loading is not None

    def request(self, settings: ModelSettings, detection: DetectionSettings) -> None:
        """Move towards these settings. If they cannot work, raise and change nothing."""
        loading = None if settings == self.running else self._loading
        if settings != (loading[0] if loading else self.running):
            future: Future[Pipeline] = Future()
            threading.Thread(
                target=_load, args=(future, settings, detection), name="loader", daemon=True
            ).start()
            if wait([future], SECONDS_TO_ANSWER).done:
                self.pipeline, self.running, self._loading = future.result(), settings, None
                return
            loading = settings, future
        self.pipeline.detection = detection
        self._loading = loading

    def poll(self) -> None:
        """Swap in a replacement that has loaded; raise if it has failed."""
        if self._loading and self._loading[1].done():
            (settings, future), self._loading = self._loading, None
            pipeline = future.result()
            pipeline.detection = self.pipeline.detection
            self.pipeline, self.running = pipeline, settings


def _load(future: Future[Pipeline], settings: ModelSettings, detection: DetectionSettings) -> None:
    try:
        future.set_result(Pipeline(settings, detection))
    except Exception as error:  # whatever it is, the old model must go on
        future.set_exception(VineSegError(str(error)))
