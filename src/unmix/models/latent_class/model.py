"""A table of indicators as a model for the reversible-jump sampler."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from unmix.data.grouped import GroupedRows
from unmix.data.row_weights import principal_points, shared_out
from unmix.models.latent_class.indicators import Angle, Category, Count, Indicator
from unmix.numerics.arrays import Array
from unmix.priors.components import OWN, SHARED, ColumnPrior, component_prior
from unmix.samplers.reversible_jump.likelihood import Response, likelihood_of
from unmix.samplers.reversible_jump.patterns import with_patterns
from unmix.samplers.reversible_jump.state import Model

_SEEDS = 60
_MOST_VALUES = 2_000_000  # the sampler keeps derivatives by each


class IndicatorRows(NamedTuple):
    """`values` and `side` are rows x indicators. The latter has the trials or exposures of counts, or 0."""

    values: Array
    side: Array
    counts: Array

    @property
    def has_value(self) -> NDArray[np.bool_]:
        return np.asarray(~np.isnan(self.values).all(axis=1))

    @property
    def n(self) -> int:
        return round(self.counts[self.has_value].sum())

    def take(self, chosen: object) -> "IndicatorRows":
        return IndicatorRows(*(array[chosen] for array in self))  # type: ignore[call-overload]


@dataclass(frozen=True)
class ClassModel:
    indicators: tuple[Indicator, ...]
    rows: IndicatorRows
    shared_spread: bool = False

    @cached_property
    def responses(self) -> list[Response]:
        """Equal rows are counted together, and sorted, so their order changes nothing."""
        values, sides, counts = self.rows.take(self.rows.has_value & (self.rows.counts > 0))
        recorded = [each.recorded(values[:, a], sides[:, a]) for a, each in enumerate(self.indicators)]
        table = np.concatenate(recorded).T
        table[np.isnan(table)] = np.inf
        table, place = np.unique(table, axis=0, return_inverse=True)
        counts = np.bincount(place.ravel(), counts).astype(float)
        return [
            Response(
                each.kernel, GroupedRows(np.where(x == np.inf, -x, x), x, side, counts), floor=each.floor
            )
            for each, x, side in zip(self.indicators, table.T[::2], table.T[1::2], strict=True)
        ]

    @cached_property
    def kinds(self) -> tuple[int, ...]:
        return tuple(
            SHARED if self.shared_spread and place == 1 and kind == OWN else kind
            for indicator in self.indicators
            for place, kind in enumerate(indicator.kinds)
        )

    @property
    def log_jacobian(self) -> float:
        """What puts a log-likelihood in the user's units."""
        observed = self.rows.counts @ ~np.isnan(self.rows.values)
        return float(observed @ [indicator.log_slope for indicator in self.indicators])

    @property
    def free_probabilities(self) -> int:
        """Of one class, in the columns of categories."""
        return sum(self.levels) - len(self.levels)

    @property
    def levels(self) -> list[int]:
        """The number of categories in each column that has them."""
        return [len(each.labels) for each in self.indicators if isinstance(each, Category)]

    @property
    def patterns(self) -> tuple[Array, Array]:
        """The rows that differ, as rows x indicators with NaN for a gap, and their counts."""
        values = np.transpose([response.rows.lower for response in self.responses])
        return np.where(np.isinf(values), np.nan, values), self.responses[0].rows.counts

    def without_spikes(self) -> "ClassModel":
        """This table of weighted units, with its counts `shared_out` along the rows' principal axes."""
        is_used = self.rows.counts > 0
        values, sides, own = self.rows.take(is_used)
        features, counts = list(map(_features, self.indicators, values.T, sides.T)), self.rows.counts.copy()
        counts[is_used] = shared_out(own, principal_points(np.column_stack(features)))
        return replace(self, rows=self.rows._replace(counts=counts))

    def model(self, log_p_k: Array, concentration: float) -> Model:
        if (values := len(self.responses) * len(self.responses[0].rows.counts)) > _MOST_VALUES:
            raise ValueError(
                f"The rows that differ hold {values:,} values, and the limit for latent classes is "
                f"{_MOST_VALUES:,}. Fit a random sample of the rows, and predict the rest."
            )
        likelihood = with_patterns(likelihood_of(self.responses))
        priors: list[ColumnPrior] = []
        for indicator, response in zip(self.indicators, self._observed, strict=True):
            first = len(priors)  # an indicator counts its columns as if it stood alone
            priors += [
                replace(prior, spread_column=prior.spread_column and first + prior.spread_column)
                for prior in indicator.priors(response)
            ]
        return Model(likelihood, component_prior(log_p_k, concentration, priors, {self.kinds: 1.0}))

    def start(self) -> Array:
        """A mixture of one component, and a row's worth of any strays."""
        return np.array([np.concatenate([[weight], *self._overall]) for weight in (-np.log(self.rows.n), 0)])

    def strays(self) -> Array:
        """The component that strays come from."""
        parts = (each.stray(response) for each, response in zip(self.indicators, self._observed, strict=True))
        return np.concatenate([[0.0], *parts])

    def seeds(self, rng: np.random.Generator) -> Array:
        """Components that might be added, each about one of the rows."""
        counts = self.responses[0].rows.counts
        chosen = rng.choice(len(counts), min(_SEEDS, len(counts)), False, counts / counts.sum())
        parts = [np.zeros((len(chosen), 1))]
        for indicator, response, overall in zip(self.indicators, self.responses, self._overall, strict=True):
            rows, part = response.rows.take(chosen), np.tile(overall, (len(chosen), 1))
            is_seen = np.isfinite(rows.lower)
            part[is_seen] = indicator.seeds(overall, rows.take(is_seen))
            parts.append(part)
        return np.hstack(parts)

    @cached_property
    def _observed(self) -> list[Response]:
        return [r._replace(rows=r.rows.take(np.isfinite(r.rows.lower))) for r in self.responses]

    @cached_property
    def _overall(self) -> list[Array]:
        return [
            each.overall(response) for each, response in zip(self.indicators, self._observed, strict=True)
        ]


def _features(indicator: Indicator, values: Array, side: Array) -> Array:
    """Rows x numbers that are near each other if the values are alike."""
    if isinstance(indicator, Category):
        return np.equal.outer(values, np.arange(len(indicator.labels))) + 0 * values[:, np.newaxis]
    if isinstance(indicator, Angle):
        return np.column_stack([np.cos(indicator.working(values)), np.sin(indicator.working(values))])
    return np.sqrt(values / side) if isinstance(indicator, Count) else values
