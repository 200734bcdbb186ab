"""What a posterior and a point estimate for one column share: predictions, and the rows that they keep."""

from abc import ABC, abstractmethod
from dataclasses import asdict, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from unmix.data.observations import Observations
from unmix.data.units import in_fitted_unit
from unmix.families import kernel_named
from unmix.families.interface import Link
from unmix.numerics.arrays import Array
from unmix.results.asked import as_points
from unmix.results.result import Parts
from unmix.results.univariate.mixtures import Mixtures
from unmix.results.univariate.predictive import Predictor

_PREDICTIVE_DRAWS = 2000


class ColumnResult(ABC):
    predictor: Predictor
    data: Observations
    span: tuple[float, float]

    @property
    @abstractmethod
    def predictive(self) -> Mixtures:
        """The mixtures whose average a new row comes from."""

    @property
    def has_unequal_sizes(self) -> bool:
        """Whether the rows are counts out of different exposures or trials, so that only ratios compare."""
        side = self.data.side
        return self.predictor.kernel.link != Link.SHIFT and side is not None and bool(np.ptp(side) > 0)

    @property
    def log_span(self) -> tuple[float, float] | None:
        """The range to draw on a log axis, if populations call for one although the kernel does not."""
        return None

    @in_fitted_unit
    def logpdf(self, x: ArrayLike, *, population: bool = False, **side: float) -> Array:
        """The log density of a new row. A posterior averages it over k, and for counts it is a probability.

        Parameters
        ----------
        x
            The values at which to evaluate it.
        population
            After truncation, describe the whole population and not only what could be seen.
        **side
            One number for `errors`, `exposure` or `trials`. The default is that of a typical row. Under
            the lognormal kernel an error is relative to the value, or for additive errors to the median
            of the fitted values.

        Returns
        -------
        ndarray
            In the shape of `x`.

        Examples
        --------
        >>> fit.logpdf([0, 3, 6]).shape
        (3,)
        """
        predictor, points = self._predictor_for(population, side), as_points(x)
        return predictor.logpdf(self._seen(predictor).pooled(), points.reshape(-1)).reshape(points.shape)[()]

    def pdf(self, x: ArrayLike, **options: Any) -> Array:
        """The density of a new row.

        Parameters
        ----------
        x
            The values at which to evaluate it.
        **options
            Those of `logpdf`.

        Returns
        -------
        ndarray
            In the shape of `x`.

        Examples
        --------
        >>> bool(fit.pdf(0) > fit.pdf(3))
        True
        """
        return np.exp(self.logpdf(x, **options))

    @in_fitted_unit
    def cdf(self, x: ArrayLike, *, population: bool = False, **side: float) -> Array:
        """The probability of a new value up to `x`.

        Parameters
        ----------
        x
            The values at which to evaluate it.
        population
            After truncation, describe the whole population and not only what could be seen.
        **side
            One number for `errors`, `exposure` or `trials`. The default is that of a typical row.

        Returns
        -------
        ndarray
            In the shape of `x`.

        Examples
        --------
        >>> round(float(fit.cdf(3)), 1)
        0.5
        """
        predictor, points = self._predictor_for(population, side), as_points(x)
        return predictor.cdf(self._seen(predictor).pooled(), points.reshape(-1)).reshape(points.shape)[()]

    def sample(self, size: int, seed: int | None = None, *, population: bool = False, **side: float) -> Array:
        """Random new rows, in random order. A posterior averages over k.

        Parameters
        ----------
        size
            How many rows.
        seed
            The same seed gives the same rows.
        population
            After truncation, describe the whole population and not only what could be seen.
        **side
            One number for `errors`, `exposure` or `trials`. The default is that of a typical row.

        Returns
        -------
        ndarray
            The values.

        Examples
        --------
        >>> fit.sample(5, seed=1).shape
        (5,)
        """
        return self._predictor_for(population, side).sample(self.predictive, size, seed)

    def pdf_draws(self, x: Array, most: int, side: float | None = None) -> Array:
        """Points x at most this many draws: the density of a new row, with `side` on the working scale."""
        predictor = self.predictor.with_side(side) if side else self.predictor
        return np.exp(predictor.logpdf(predictor.seen(self.predictive.spaced(most)), x))

    def _seen(self, predictor: Predictor) -> Mixtures:
        return predictor.seen(self.predictive.spaced(_PREDICTIVE_DRAWS))

    def _side_given(self, side: dict[str, Any]) -> Any:
        name = self.predictor.kernel.link.side_name
        if unknown := sorted(side.keys() - {name}):
            raise ValueError(f"{unknown[0]} has no meaning for this fit.")
        return side.get(name)

    def _predictor_for(self, population: bool, side: dict[str, Any]) -> Predictor:
        predictor, given = self.predictor, self._side_given(side)
        if given is not None:
            if not (np.ndim(given) == 0 and 0 <= given < np.inf):
                raise ValueError(f"{next(iter(side))} must be one number, 0 or more, not {given!r}.")
            if given == 0 and predictor.kernel.link == Link.SHIFT and (self.predictive.spread == 0).any():
                raise ValueError(
                    "With an sd of 0 and no error, values have no density. Give a positive error."
                )
            predictor = predictor.as_asked(float(given))
        return replace(predictor, truncated=None) if population else predictor


def column_parts(
    predictor: Predictor, data: Observations, span: tuple[float, float]
) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    """The fields of a `ColumnResult`, as entries for the `settings` and the `data` of `Parts`."""
    kernel = predictor.kernel
    own = {"kernel": kernel.name, "kernel_options": asdict(kernel), "side": predictor.side}
    rows = {name: getattr(data, name) for name in ("lower", "side", "counts", "present")}
    rows["upper"] = None if data.all_exact else data.upper
    rows["span"] = np.array(span)
    rows["truncated"] = predictor.truncated and np.array(predictor.truncated)
    return own, {name: array for name, array in rows.items() if array is not None}


def column_fields(parts: Parts) -> dict[str, Any]:
    """The inverse of `column_parts`: arguments for the constructor."""
    settings, data = parts.settings, parts.data
    kernel = kernel_named(settings["kernel"], **settings["kernel_options"])
    kernel = kernel.with_errors() if "side" in data and kernel.link == Link.SHIFT else kernel
    truncated = tuple(data["truncated"].tolist()) if "truncated" in data else None
    present = data["present"].astype(bool) if "present" in data else None
    upper = data.get("upper", data["lower"])
    rows = Observations(
        data["lower"], upper, data.get("side"), data.get("counts"), present, settings["rows_skipped"]
    )
    predictor = Predictor(kernel, settings["side"], truncated)
    return {"predictor": predictor, "data": rows, "span": tuple(data["span"].tolist())}
