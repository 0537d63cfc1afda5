"""One camera's counts and rates, as a diagnostic status."""

import logging
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, field

from diagnostic_msgs.msg import DiagnosticStatus, KeyValue

log = logging.getLogger(__name__)
SECONDS_OF_SILENCE = 3.0  # after which a camera counts as missing
SECONDS_BETWEEN_WARNINGS = 10.0
RECENT_SECONDS = 3.0


@dataclass
class ThrottledWarning:
    """A warning that can recur with every frame: it is counted, and logged only now and then."""

    count: int = 0
    reason: str = ""
    _noted: float = 0.0
    _logged: dict[str, float] = field(default_factory=dict)

    def note(self, reason: str) -> None:
        """Count it, and log it unless the same text, numbers aside, was logged recently."""
        now, kind = time.monotonic(), re.sub(r"\d+", "", reason)
        self._logged = {
            each: then
            for each, then in self._logged.items()
            if now - then < SECONDS_BETWEEN_WARNINGS
        }
        if kind not in self._logged:
            self._logged[kind] = now
            log.warning("%s", reason)
        self.count, self.reason, self._noted = self.count + 1, reason, now

    @property
    def recent(self) -> bool:
        """Whether it happened in the last few seconds, and so belongs in the diagnostics."""
        return self.count > 0 and time.monotonic() - self._noted < RECENT_SECONDS


@dataclass
class Health:
    """One camera's counters. Only one thread writes each. Times are monotonic, not ROS time."""

    received: int = 0
    published: int = 0
    last_frame: float = field(default_factory=time.monotonic)
    inference_ms: float = 0.0
    latency_ms: float = 0.0  # from receiving a frame to having published its result
    age_ms: float = 0.0  # from a frame's stamp to the same moment, on the ROS clock
    silence: ThrottledWarning = field(default_factory=ThrottledWarning)
    skipped: ThrottledWarning = field(default_factory=ThrottledWarning)
    failed: ThrottledWarning = field(default_factory=ThrottledWarning)
    missing_inputs: ThrottledWarning = field(default_factory=ThrottledWarning)
    _reported: tuple[float, int, int] = field(default_factory=lambda: (time.monotonic(), 0, 0))

    @property
    def silent(self) -> bool:
        """Whether frames have stopped, or never came."""
        return time.monotonic() - self.last_frame > SECONDS_OF_SILENCE

    def status(self, name: str, extra: Mapping[str, object]) -> DiagnosticStatus:
        """The diagnostic status, with `extra` values. Rates are since the previous call."""
        before, self._reported = self._reported, (time.monotonic(), self.received, self.published)
        seconds, received, published = (
            now - then for now, then in zip(self._reported, before, strict=True)
        )
        level, message = DiagnosticStatus.OK, "Running" if self.received else "Waiting for images"
        if self.failed.recent:
            level, message = DiagnosticStatus.ERROR, self.failed.reason
        elif self.silent:
            level, message = DiagnosticStatus.WARN, self.silence.reason
        elif self.skipped.recent:
            level, message = DiagnosticStatus.WARN, self.skipped.reason
        elif extra["missing"]:
            level, message = DiagnosticStatus.WARN, self.missing_inputs.reason
        values = {
            "input_rate_hz": f"{received / seconds:.1f}",
            "output_rate_hz": f"{published / seconds:.1f}",
            "inference_ms": f"{self.inference_ms:.1f}",
            "latency_ms": f"{self.latency_ms:.1f}",
            "age_ms": f"{self.age_ms:.1f}",
            "received": self.received,
            "published": self.published,
            "skipped": self.skipped.count,
            "failed": self.failed.count,
            **extra,
        }
        pairs = [KeyValue(key=key, value=str(value)) for key, value in values.items()]
        return DiagnosticStatus(
            level=level, name=name, message=message, hardware_id=name, values=pairs
        )
