"""The posterior of the populations in one column."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unmix.data.units import in_fitted_unit
from unmix.numerics.arrays import Array, evenly
from unmix.results.matching import Matching
from unmix.results.univariate.fit import UnivariateFit
from unmix.results.univariate.matched import Matched
from unmix.results.univariate.mixtures import Mixtures

_STRAY_DRAWS = 200
_OFF_LOG_AXIS = 0.02  # the share of the rows that may be 0 or less, and so out of view
_DECADES = 100.0  # the ratio of the 95th percentile to the 5th, past which any fit is drawn on a log axis


@dataclass(frozen=True, repr=False, eq=False)
class PopulationFit(UnivariateFit):
    """What `unmix.fit` returns for one column under `kernel="auto"`.

    The usual `draws` describe populations. Those whose names start with `component_` describe the curves that
    the density is made of, and `component_population` is each one's place among the populations, or -1 for
    strays. `components` counts the curves that are not the fixed density of strays.

    Examples
    --------
    >>> x = np.random.default_rng(1).normal([0, 6] * 100)
    >>> fit = unmix.fit(x, seed=1)
    >>> fit.k, fit.strays < 0.05
    (2, True)
    """

    @cached_property
    def mixtures(self) -> Mixtures:
        """The populations' weights, and their means and sds on the working scale."""
        return Mixtures.of(*map(self.draws.flat, ("weight", "location", "spread")))

    @cached_property
    def predictive(self) -> Mixtures:
        """Every curve of every draw, the strays' too."""
        return self._drawn("component_")

    @cached_property
    def log_span(self) -> tuple[float, float] | None:
        """The range of the positive rows, if nearly all are and they were fitted on logs or span decades."""
        rows = self.data
        values = np.where(np.isfinite(rows.upper), rows.upper, rows.lower)
        levels = [_OFF_LOG_AXIS, 0.05, 0.95]
        least, low, high = np.quantile(values, levels, method="inverted_cdf", weights=rows.counts)
        if least <= 0 or not (self.predictor.kernel.unit or high > _DECADES * low):  # type: ignore[attr-defined]
            return None
        return float(values[values > 0].min()), float(min(values.max(), max(self.span[1], high)))

    @in_fitted_unit
    def per_row(self, x: Any = None, k: int | None = None, **options: Any) -> dict[str, Array]:
        """Columns of answers for each row, ready for a data frame.

        Parameters
        ----------
        x
            New values or `Intervals`. The default is the fitted rows, in their order.
        k
            The number of components to suppose. The default is the most probable.
        **options
            Those of `UnivariateFit.per_row`.

        Returns
        -------
        dict of ndarray
            Its columns, and `p_stray`, the probability that the row belongs to no population.

        Examples
        --------
        >>> (fit.per_row([0, 40])["p_stray"] > 0.5).tolist()
        [False, True]
        """
        columns = super().per_row(x, k, **options)
        counts, _ = options.pop("counts", None), options.pop("level", None)
        rows, chosen = self._rows_for(x, counts, options), evenly(self.draws.k.size, _STRAY_DRAWS)
        curves, is_stray = self.predictive.take(chosen), self._population[chosen] < 0
        both = Mixtures(*(np.hstack([array, array]) for array in curves))
        both = both._replace(weight=both.weight * np.hstack([is_stray, ~is_stray]))
        return columns | {"p_stray": rows.in_place(Matched(self.predictor, both, 2).membership(rows)[:, 0])}

    @cached_property
    def _population(self) -> NDArray[np.int64]:
        return self.draws.flat("component_population")

    def _curves(self, draw: NDArray[np.intp], place: NDArray[np.intp], weight: Array) -> Mixtures:
        is_member = self._population[draw] == place[..., np.newaxis]
        most = is_member.sum(axis=2).max()
        chosen = np.argsort(~is_member, axis=2, kind="stable")[..., :most]
        curves = Mixtures(*(array[draw[..., np.newaxis], chosen] for array in self.predictive))
        shares = np.where(np.take_along_axis(is_member, chosen, axis=2), curves.weight, 0.0)
        shares *= (weight / np.maximum(shares.sum(axis=2), 1e-300))[..., np.newaxis]
        return curves._replace(weight=shares).reshaped(len(draw))

    def _parameters(self, matching: Matching) -> dict[str, Array]:
        return {name: matching.of(self.draws.flat(name)) for name in ("mean", "sd")}
