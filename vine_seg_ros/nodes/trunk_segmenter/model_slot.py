"""The running model, and its replacement while that loads."""

import math
import threading
import time

from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.nodes.common import shutdown
from vine_seg_ros.perception.pipeline import Pipeline
from vine_seg_ros.perception.settings import DetectionSettings, ModelSettings

# Long enough to tell the caller of most failures; an engine build goes on in the background.
SECONDS_TO_ANSWER = 2.0
SHUTDOWN_POLL = 0.05  # seconds


class _Loader(threading.Thread):
    """Loads a pipeline in the background, since an engine build can take minutes."""

    def __init__(self, settings: ModelSettings, detection: DetectionSettings) -> None:
        super().__init__(name="loader", daemon=True)
        self.settings, self._detection = settings, detection
        # An error is kept as text: an exception's traceback would hold on to the models.
        self._outcome: Pipeline | str = "the model has not loaded"
        self.start()

    def run(self) -> None:
        try:
            self._outcome = Pipeline(self.settings, self._detection)
        except Exception as error:  # whatever it is, the old model must go on
            self._outcome = str(error)

    def ends_within(self, seconds: float) -> bool:
        """Wait for the load, but not past a request to shut down."""
        deadline = time.monotonic() + seconds
        while self.is_alive() and time.monotonic() < deadline:
            shutdown.check()
            self.join(SHUTDOWN_POLL)
        return not self.is_alive()

    def pipeline(self) -> Pipeline:
        """Wait for the pipeline; raise if it fails to load."""
        self.ends_within(math.inf)
        if isinstance(self._outcome, str):
            raise VineSegError(self._outcome)
        return self._outcome


class ModelSlot:
    """Holds the current `pipeline`, which the inference thread reads and the executor replaces."""

    def __init__(self, settings: ModelSettings, detection: DetectionSettings) -> None:
        self.pipeline = _Loader(settings, detection).pipeline()
        self.running = settings
        self._loader: _Loader | None = None

    @property
    def loading(self) -> bool:
        """Whether a replacement is loading in the background."""
        return self._loader is not None

    def request(self, settings: ModelSettings, detection: DetectionSettings) -> None:
        """Apply new settings, loading a model if they need one. If that fails soon, raise.

        A load that takes longer goes on in the background, and `poll` finishes it.
        """
        loader = None if settings == self.running else self._loader
        if settings != (loader.settings if loader else self.running):
            loader = _Loader(settings, detection)
            if loader.ends_within(SECONDS_TO_ANSWER):
                self.pipeline, self.running, self._loader = loader.pipeline(), settings, None
                return
        self.pipeline.detection = detection
        self._loader = loader

    def poll(self) -> None:
        """Swap in a replacement that has loaded; raise if it has failed."""
        if self._loader and not self._loader.is_alive():
            loader, self._loader = self._loader, None
            pipeline = loader.pipeline()
            pipeline.detection = self.pipeline.detection
            self.pipeline, self.running = pipeline, loader.settings
