"""Keeps a warning that recurs with every frame from flooding the log."""

import logging
import re
import time
from dataclasses import dataclass, field

log = logging.getLogger(__name__)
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
