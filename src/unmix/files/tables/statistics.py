"""Whether a row's numbers are statistics of other rows, and how likely that would be by chance."""

from decimal import Decimal

import numpy as np

from unmix.numerics.arrays import Array

_NEIGHBOURS = 3  # from which the density of the data at a point is judged
_RECENT = 20  # values from which the data's last digit is judged
_ROUNDING = 1e-9  # relative, of a statistic that is stored in full
# A row of data equals these too easily.
_LIKE_DATA = {
    "min",
    "max",
    "median",
    "count",
    "lower quartile",
    "upper quartile",
    "range",
}


class Statistics:
    """The usual statistics of each column of some rows, which have NaN for a gap."""

    def __init__(self, rows: Array) -> None:
        columns = (column[np.isfinite(column)] for column in rows.T)
        self._columns = {at: _Column(x) for at, x in enumerate(columns) if len(x) > 1 and np.ptp(x) > 0}
        self._used: set[tuple[int, str]] = set()

    def chance(self, row: Array, strictly: bool = False) -> float:
        """The chance that a row of data would match as well as this one; 1 if it does not match.

        Most of its numbers must match, or `strictly` all, and each statistic serves only one row.
        """
        matches = []
        filled = [at for at in self._columns if np.isfinite(row[at])]
        for at in filled:
            barred = {name for column, name in self._used if column == at} | (
                _LIKE_DATA if strictly else set()
            )
            if match := self._columns[at].match(float(row[at]), barred):
                matches.append((*match, at))
        if 2 * len(matches) <= len(filled) or (strictly and len(matches) < len(filled)):
            return 1.0
        self._used |= {(at, name) for _, name, at in matches}
        return min(min(matches)[0], 0.99)


class _Column:
    def __init__(self, x: Array) -> None:
        self.x, self.step = x, min(map(_last_digit, x[-_RECENT:].tolist()))
        with np.errstate(all="ignore"):
            mean, sd, root = x.mean(), x.std(ddof=1), np.sqrt(len(x))
            lower, median, upper = np.quantile(x, [0.25, 0.5, 0.75])
            self.statistics = {
                "sum": x.sum(), "mean": mean, "geometric mean": np.exp(np.log(x).mean()),
                "sd": sd, "population sd": x.std(), "2 sd": 2 * sd, "variance": sd**2,
                "se": sd / root, "2 se": 2 * sd / root, "95% margin": 1.96 * sd / root,
                "cv": sd / mean, "percent cv": 100 * sd / mean,
                "min": x.min(), "max": x.max(), "range": np.ptp(x), "count": len(x), "median": median,
                "lower quartile": lower, "upper quartile": upper, "interquartile range": upper - lower,
            }  # fmt: skip

    def match(self, value: float, barred: set[str]) -> tuple[float, str] | None:
        """The nearest statistic that rounds to this value, and a p-value for coming so near one."""
        step = _last_digit(value)
        reach = step / 2 + _ROUNDING * abs(value)
        gaps = {name: abs(value - exact) for name, exact in self.statistics.items() if name not in barred}
        name = min((name for name, gap in gaps.items() if gap <= reach), key=gaps.__getitem__, default=None)
        if name is None:
            return None
        width = max(2 * gaps[name], min(step, self.step))
        own = self._share_near(value, width)
        others = (self._share_near(self.statistics[other], width) for other in gaps if other != name)
        return own + sum(share for share in others if share < own), name

    def _share_near(self, point: float, width: float) -> float:
        """Of new rows: by the nearest neighbours, and falling off like a Cauchy law beyond the data."""
        distances, k = np.abs(self.x - point), min(_NEIGHBOURS, len(self.x))
        with np.errstate(all="ignore"):
            density = k / (2 * len(self.x) * max(np.partition(distances, k - 1)[k - 1], width))
            span = np.ptp(self.x)
            return float(
                max(np.mean(distances <= width / 2), width * density * span / max(distances.max(), span))
            )


def _last_digit(value: float) -> float:
    return 10.0 ** min(0, int(Decimal(repr(value)).normalize().as_tuple().exponent))
