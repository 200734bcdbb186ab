"""The reported components of one column, and all that is computed from their densities."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from unmix.data.observations import Observations
from unmix.families.interface import Link
from unmix.numerics.arrays import Array
from unmix.results.univariate.mixtures import Mixtures
from unmix.results.univariate.predictive import Predictor

_NOTABLE_WEIGHT = 0.005
_NOTABLE_ROWS = 5


@dataclass(frozen=True)
class Matched:
    """A sample of mixtures of the same k components.

    A component may be made of several of the `curves`: each has the same number of them, side by side, and
    those that it does not need have a weight of 0. Memberships, cut-offs and figures know components only
    through this class.
    """

    predictor: Predictor
    curves: Mixtures
    k: int

    @property
    def weight(self) -> Array:
        """Mixtures x components."""
        return self._by_component(np.nan_to_num(self.curves.weight))

    def spaced(self, most: int) -> Self:
        """At most this many of the mixtures, evenly spaced."""
        return replace(self, curves=self.curves.spaced(most))

    def only(self, components: slice) -> Self:
        """These components alone, with their weights as they are."""
        each = self.curves.weight.shape[1] // self.k
        first, end, _ = components.indices(self.k)
        curves = Mixtures(*(array[:, first * each : end * each] for array in self.curves))
        return replace(self, curves=curves, k=end - first)

    def logpdf(self, x: Array) -> Array:
        """Points x mixtures x components: the log of weight x density."""
        return self.predictor.logpdf(self._apart(), x).reshape(len(x), -1, self.k)

    def cdf(self, x: Array) -> Array:
        """Points x mixtures x components: the share of each component that lies at or below each point."""
        apart = self._apart()
        apart = apart._replace(weight=apart.weight / np.nansum(apart.weight, axis=1, keepdims=True))
        return replace(self.predictor, truncated=None).cdf(apart, x).reshape(len(x), -1, self.k)

    def membership(self, rows: Observations) -> Array:
        """Rows x components: the probability that each row came from each component."""
        return np.minimum(self._by_component(self.predictor.membership(self.curves, rows)), 1)

    def around(self, offsets: Array) -> Array:
        """Components x points, in the user's units: about this many sds from each component's middle."""
        kernel = self.predictor.kernel
        shape = (len(self.curves.weight), self.k, -1)
        share = np.nan_to_num(self.curves.weight).reshape(shape) / self.weight[..., np.newaxis]
        centres, widths = (np.nan_to_num(each).reshape(shape) for each in bulk(self.predictor, self.curves))
        centre = np.sum(share * centres, axis=2, keepdims=True)
        width = np.hypot.reduce(np.sqrt(share) * np.hypot(widths, centres - centre), axis=2, keepdims=True)
        points = np.median(centre, axis=0) + np.median(width, axis=0) * offsets
        return kernel.from_working(np.clip(points, -700, 700) if kernel.on_log_scale else points)

    def span(self, rows: Observations, usual: tuple[float, float], log: bool = False) -> tuple[float, float]:
        """The `usual` range of the rows, widened to take in every component with more than a few.

        On a `log` axis it stays positive.
        """
        is_notable = self.weight.mean(axis=0) >= max(_NOTABLE_WEIGHT, _NOTABLE_ROWS / rows.n)
        ends = np.append(rows.lower, rows.upper)
        ends = ends[np.isfinite(ends) & ((ends > 0) | (not (log or self.predictor.kernel.on_log_scale)))]
        reach = np.clip(
            self.around(np.array([-2.0, 2.0]))[is_notable],
            ends.min(initial=usual[0]),
            ends.max(initial=usual[1]),
        )
        return float(reach.min(initial=usual[0])), float(reach.max(initial=usual[1]))

    def _apart(self) -> Mixtures:
        """Each component of each mixture as a mixture of its own."""
        return self.predictor.seen(self.curves).reshaped(len(self.curves.weight) * self.k)

    def _by_component(self, values: Array) -> Array:
        return values.reshape(len(values), self.k, values.shape[1] // self.k).sum(axis=2)


def bulk(predictor: Predictor, mixtures: Any) -> tuple[Array, Array]:
    """Roughly the middle and the sd of each component's rows, on the working scale."""
    link, side, location = predictor.kernel.link, predictor.side, mixtures.location
    if link == Link.SHIFT:
        return location, np.hypot(mixtures.spread, side)
    with np.errstate(invalid="ignore"):  # of the padding
        log_rate = location - np.logaddexp(0, location) if link == Link.LOG_ODDS else location
    centre = side * np.exp(np.minimum(log_rate, 300))
    variance = centre * (1 - centre / side if link == Link.LOG_ODDS else 1)
    return centre, np.sqrt(
        variance * predictor.kernel.overdispersion(centre, side, *mixtures.parameters[2:]) + 1
    )
