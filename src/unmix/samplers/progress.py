"""A line on standard error that shows how a long run is going."""

import sys
import time
from collections.abc import Callable

from unmix.samplers.diagnostics import Diagnostics

_QUIET_SECONDS = 3.0
_LOG_SECONDS = 15.0


class Progress:
    """Rewrites one line on a terminal; elsewhere adds a line now and then. Short runs stay silent.

    `sweeps` tells how many each chain has made since its warm-up.
    """

    def __init__(self, enabled: bool, deadline: float, sweeps: Callable[[], int]) -> None:
        self._latest: Diagnostics | None = None
        self._deadline, self._sweeps = deadline, sweeps
        self._expected = self._sampling_since = 0.0
        self._enabled = enabled
        self._in_place = sys.stderr.isatty()
        self._started = time.monotonic()
        self._due = _QUIET_SECONDS if self._in_place else _LOG_SECONDS
        self._width = 0

    def expect(self, sweeps: float, latest: Diagnostics | None = None) -> None:
        """Say how many sweeps the run now looks likely to take. The first call ends the warm-up."""
        self._expected, self._latest = sweeps, latest
        self._sampling_since = self._sampling_since or time.monotonic()

    def show(self) -> None:
        elapsed = time.monotonic() - self._started
        if not self._enabled or elapsed < self._due:
            return
        stage = "sampling" if self._sampling_since else "warming up"
        if (latest := self._latest) is not None:
            stage = f"{latest.ess:,.0f} of {latest.target_ess:,.0f} effective draws, R-hat {latest.rhat:.3f}"
        line = f"unmix: {stage} ({elapsed:.0f} s{self._time_left()})"
        if self._in_place:
            print("\r" + line.ljust(self._width), end="", file=sys.stderr, flush=True)
            self._width = len(line)
        else:
            print(line, file=sys.stderr, flush=True)
            self._due += _LOG_SECONDS

    def _time_left(self) -> str:
        """At the pace so far. Before any diagnostics, only the first round is sure to be needed."""
        now, done = time.monotonic(), self._sweeps()
        if not done:
            return ""
        left = min((now - self._sampling_since) * (self._expected / done - 1), self._deadline - now)
        span = f"{max(left, 1):.0f} s" if left < 100 else f"{left / 60:.0f} min"
        return f", {'about' if self._latest else 'at least'} {span} left"

    def close(self) -> None:
        if self._width:
            print("\r" + " " * self._width + "\r", end="", file=sys.stderr, flush=True)
