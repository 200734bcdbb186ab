"""The one-population figures that are quoted for values with errors."""

import math

import numpy as np
from scipy.special import chdtrc

from unmix.data.observations import Observations
from unmix.data.working import working_side
from unmix.families.interface import Kernel, Link
from unmix.numerics.arrays import Array, evenly
from unmix.numerics.compiling import compiled

_SEARCHED_ROWS = 1000
_SEARCHED_SPREADS = 100


def error_statistics(rows: Observations, kernel: Kernel, is_truncated: bool) -> dict[str, float] | None:
    """From the exact rows with a positive error, if there are two. Every error in it is at 1 sigma.

    All are found on the kernel's working scale, so under the lognormal kernel the weighted mean is a
    geometric one. The central value and overdispersion are the maximum-likelihood mean and sd of one
    component (Galbraith et al. 1999), and under that kernel a median and a relative spread. Truncation and
    censoring would bias them all, so then there are none. Errors that add to the values are averaged on the
    values' own scale.
    """
    if rows.side is None or kernel.link != Link.SHIFT or is_truncated:
        return None
    if (
        not rows.all_exact
        and np.isinf(np.diff(kernel.to_working(np.array([rows.lower, rows.upper])), axis=0)).any()
    ):
        return None
    rows = rows.select((rows.side > 0) & (rows.lower == rows.upper))
    if rows.side is None or (n := rows.n) < 2:
        return None
    counts = np.empty(0) if rows.counts is None else rows.counts
    if kernel.error_scale:
        working = _Rows(rows.lower, rows.side, counts)
    else:
        working = _Rows(kernel.to_working(rows.lower), working_side(kernel, rows), counts)
    mean, mean_error, chi_square = working.pooled(0.0)[:3]
    centre, centre_error, spread, spread_error = working.central()
    if kernel.error_scale:  # the lognormal law with that mean and sd
        variation = spread / centre
        spread, spread_error = math.sqrt(math.log1p(variation**2)), spread_error / centre
        centre /= math.hypot(1, variation)
    elif kernel.on_log_scale:
        mean, centre = math.exp(mean), math.exp(centre)
        mean_error, centre_error = mean * mean_error, centre * centre_error
    figures = {
        "rows": n,
        "weighted_mean": mean,
        "weighted_mean_error": mean_error,
        "mswd": chi_square / (n - 1),
        "p_value": float(chdtrc(n - 1, chi_square)),
        "central_value": centre,
        "central_value_error": centre_error,
        "overdispersion": spread,
    } | ({"overdispersion_error": spread_error} if spread else {})
    return figures if all(map(math.isfinite, figures.values())) else None


class _Rows:
    def __init__(self, x: Array, error: Array, counts: Array) -> None:
        x, error, counts = (np.require(column, float, ["C", "W"]) for column in (x, error, counts))
        self._columns = x, error, counts
        surest = int(error.argmin())
        self._centre, self._unit = float(x[surest]), float(error[surest] ** 0.5 * error.max() ** 0.5)

    def pooled(self, variance: float) -> tuple[float, float, float, float]:
        """The weighted mean, its error, chi-square, and Fisher's scoring step for the added variance.

        That variance is in this class's own unit.
        """
        with np.errstate(all="ignore"):
            w, wd, wdd, ww, wwd, wwdd = np.array(_sums(*self._columns, self._centre, self._unit, variance))
            shift = wd / w
            step = (wwdd - shift * (2 * wwd - shift * ww) - w) / ww
            mean, mean_error = self._centre + self._unit * shift, self._unit / np.sqrt(w)
            return float(mean), float(mean_error), float(max(wdd - shift * wd, 0.0)), float(step)

    def central(self) -> tuple[float, float, float, float]:
        """The mean and the added sd that maximise the likelihood, each followed by its standard error."""
        low, high = -1.0, (float(np.ptp(self._columns[0])) / self._unit) ** 2
        variance = self._best_on_grid(high)
        for _ in range(200):
            mean, mean_error, _, step = self.pooled(variance)
            if not abs(step) > 1e-7 * variance or (variance == 0 and step < 0):
                break
            low, high = (variance, high) if step > 0 else (low, variance)
            variance = max(variance + step, 0.0)
            variance = variance if low < variance < high else (max(low, 0.0) + high) / 2
        information = 2 * variance * _sums(*self._columns, self._centre, self._unit, variance)[3]
        spread_error = self._unit / math.sqrt(information) if information else math.inf
        return mean, mean_error, self._unit * math.sqrt(variance), spread_error

    def _best_on_grid(self, most: float) -> float:
        """A start near the highest of the maxima of the added variance's profile likelihood."""
        x, error, counts = self._columns
        chosen = evenly(len(x), _SEARCHED_ROWS)
        x, noise = (x[chosen] - self._centre) / self._unit, (error[chosen] / self._unit) ** 2
        counts = counts[chosen] if len(counts) else np.ones(len(x))
        with np.errstate(all="ignore"):
            added = np.append(
                0, np.geomspace(max(noise.min() / 100, 1e-300), max(most, 1e-300), _SEARCHED_SPREADS)
            )
            precision = 1 / (added[:, np.newaxis] + noise)
            mean = precision @ (counts * x) / (precision @ counts)
            profile = (np.log(precision) - precision * (x - mean[:, np.newaxis]) ** 2) @ counts
        return float(min(added[np.nan_to_num(profile, nan=-np.inf).argmax()], most))


@compiled
def _sums(
    x: Array, error: Array, counts: Array, centre: float, unit: float, variance: float
) -> tuple[float, ...]:
    w, wd, wdd, ww, wwd, wwdd = 0.0, 0.0, 0.0, 0.0, 0.0, 0.0
    for i in range(len(x)):
        d, precision = (x[i] - centre) / unit, 1 / (variance + (error[i] / unit) ** 2)
        weight = precision * counts[i] if len(counts) else precision
        w, wd, wdd = w + weight, wd + weight * d, wdd + weight * d * d
        weight *= precision
        ww, wwd, wwdd = ww + weight, wwd + weight * d, wwdd + weight * d * d
    return w, wd, wdd, ww, wwd, wwdd
