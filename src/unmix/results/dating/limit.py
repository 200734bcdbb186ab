"""What is known of a minimum age, on its working scale, and how its intervals are written."""

from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import ndtri

from unmix.dating.curves import LogCurve
from unmix.dating.minimum_age import MostLikely
from unmix.numerics.arguments import interval_ends
from unmix.numerics.arrays import Array
from unmix.results.text import digits_for

LEVEL = 0.95
"""Of the intervals of ages, as is usual in geochronology."""


class AgeLimit(NamedTuple):
    best: MostLikely
    profile: LogCurve
    posterior: LogCurve

    def mirrored(self) -> "AgeLimit":
        """The maximum of the values whose negatives have this minimum."""
        best = self.best._replace(minimum=-self.best.minimum, mode=-self.best.mode)
        return AgeLimit(best, self.profile.mirrored(), self.posterior.mirrored())

    @property
    def median(self) -> float:
        return float(self.posterior.quantiles(0.5))

    def interval(self, level: float, error: float = 0.0) -> Array:
        """The central credible interval. A further `error`, common to all grains, is added in quadrature."""
        return _widened(self.median, self.posterior.quantiles(interval_ends(level)), level, error)

    def profile_interval(self, level: float, error: float = 0.0) -> Array:
        """All that a likelihood ratio test would not reject, with an infinity for an open end."""
        ends = self.profile.within(ndtri(interval_ends(level)[1]) ** 2 / 2)
        return _widened(self.best.minimum, ends, level, error)

    def arrays(self) -> dict[str, Array]:
        curves = {"profile": np.array(self.profile), "posterior_density": np.array(self.posterior)}
        return {"most_likely": np.array(self.best), **curves}

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array]) -> Self:
        curves = (LogCurve(*arrays[name]) for name in ("profile", "posterior_density"))
        return cls(MostLikely(*arrays["most_likely"].tolist()), *curves)


def _widened(middle: float, ends: Array, level: float, error: float) -> Array:
    return middle + np.array([-1, 1]) * np.hypot(ends - middle, error * ndtri(interval_ends(level)[1]))


def limit_rows(figures: dict[str, Any], level: float) -> list[list[str]]:
    """A table of the likelihood's estimate and the posterior's median, each with its interval."""
    form = digits_for(figures["median"], figures["interval"])

    def row(label: str, value: str, interval: str) -> list[str]:
        ends = ", ".join("open" if end is None else format(end, form) for end in figures[interval])
        return [label, f"{figures[value]:{form}} [{ends}]"]

    return [
        row(f"maximum likelihood, with {100 * level:g}% profile interval", "estimate", "profile_interval"),
        row(f"posterior median, with {100 * level:g}% credible interval", "median", "interval"),
    ]
