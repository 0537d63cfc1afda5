"""One camera's counts and rates, as a diagnostic status."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field

from diagnostic_msgs.msg import DiagnosticStatus, KeyValue

from vine_seg_ros.nodes.common.throttled_warning import ThrottledWarning

SECONDS_OF_SILENCE = 3.0  # after which a camera counts as missing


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
