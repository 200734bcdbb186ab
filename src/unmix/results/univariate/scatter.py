"""The one-population figures that are quoted for values with errors."""

import math

import numpy as np
from scipy.special import chdtrc

from unmix.data.observations import Observations
from unmix.data.working import to_working, working_side
from unmix.families.interface import Kernel, Link
from unmix.numerics.arrays import Array
from unmix.numerics.compiling import compiled


def error_statistics(rows: Observations, kernel: Kernel) -> dict[str, float] | None:
    """From the exact rows with a positive error, if there are two. Every error in it is at 1 sigma.

    The weighted mean and MSWD are of the values as given. The central value and overdispersion are the
    maximum-likelihood mean and sd of one component, so under the lognormal kernel they are a median and
    a relative spread.
    """
    if rows.side is None or kernel.link != Link.SHIFT:
        return None
    rows = rows.select((rows.side > 0) & (rows.lower == rows.upper))
    if rows.side is None or (n := rows.n) < 2:
        return None
    counts = np.empty(0) if rows.counts is None else rows.counts
    mean, mean_error, chi_square = _Rows(rows.lower, rows.side, counts).pooled(0.0)[:3]
    centre, centre_error, spread = _Rows(
        to_working(kernel, rows.lower), working_side(kernel, rows), counts
    ).central()
    figures = {
        "rows": n,
        "weighted_mean": mean,
        "weighted_mean_error": mean_error,
        "mswd": chi_square / (n - 1),
        "p_value": float(chdtrc(n - 1, chi_square)),
        "central_value": math.exp(centre) if kernel.on_log_scale else centre,
        "central_value_error": centre_error * (math.exp(centre) if kernel.on_log_scale else 1),
        "overdispersion": spread,
    }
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

    def central(self) -> tuple[float, float, float]:
        """The mean, its error and the added sd that maximise the likelihood."""
        x = self._columns[0]
        low, high = -1.0, (float(np.ptp(x)) / self._unit) ** 2
        variance = float(np.var(x[:: 1 + len(x) // 1000] / self._unit))
        for _ in range(200):
            mean, mean_error, _, step = self.pooled(variance)
            if not abs(step) > 1e-7 * variance or (variance == 0 and step < 0):
                break
            low, high = (variance, high) if step > 0 else (low, variance)
            variance = max(variance + step, 0.0)
            variance = variance if low < variance < high else (max(low, 0.0) + high) / 2
        return mean, mean_error, self._unit * math.sqrt(variance)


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
