"""A line on standard error that shows how a long run is going."""

import sys
import time

from unmix.samplers.diagnostics import Diagnostics

_QUIET_SECONDS = 3.0
_LOG_SECONDS = 15.0


class Progress:
    """Rewrites one line on a terminal; elsewhere adds a line now and then. Short runs stay silent."""

    def __init__(self, enabled: bool) -> None:
        self.latest: Diagnostics | None = None
        self._enabled = enabled
        self._in_place = sys.stderr.isatty()
        self._started = time.monotonic()
        self._due = _QUIET_SECONDS if self._in_place else _LOG_SECONDS
        self._width = 0

    def show(self) -> None:
        elapsed = time.monotonic() - self._started
        if not self._enabled or elapsed < self._due:
            return
        stage = "warming up"
        if (latest := self.latest) is not None:
            stage = f"{latest.ess:,.0f} of {latest.target_ess:,.0f} effective draws, R-hat {latest.rhat:.3f}"
        line = f"unmix: {stage} ({elapsed:.0f} s)"
        if self._in_place:
            print("\r" + line.ljust(self._width), end="", file=sys.stderr, flush=True)
            self._width = len(line)
        else:
            print(line, file=sys.stderr, flush=True)
            self._due += _LOG_SECONDS

    def close(self) -> None:
        if self._width:
            print("\r" + " " * self._width + "\r", end="", file=sys.stderr, flush=True)
