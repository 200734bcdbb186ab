"""The evidence that a row's numbers are a statistic of other rows, and not more data."""

import numpy as np

from unmix.numerics.arrays import Array

_NEIGHBOURS = 2  # from which the density of the data at a point is judged
_RECENT = 20  # values from which the data's last digit is judged
_ROUNDING = 2e-7  # relative, of a number that may once have been held in single precision
_UNLISTED = 0.25  # the Bayes factor of a cell that matches nothing, since it may be some other statistic
_WINDOW, _LATEST = 250, 5  # rows on each side from which the data's density is judged, and those just above
_ANY_SIZE = 0.01  # the least density of the data's logs, since they may span many powers of ten
_POWERS = 10.0 ** np.arange(30)


class Statistics:
    """The usual statistics of each column of some rows, which have NaN for a gap."""

    def __init__(self, rows: Array) -> None:
        x, n = np.sort(rows, axis=0), (~np.isnan(rows)).sum(axis=0)
        self._latest, self._step = rows[-_LATEST:], _last_digit(rows[-_RECENT:]).min(axis=0)
        places = np.outer([0, 0.25, 0.5, 0.75, 1], n - 1)
        below, above = (np.take_along_axis(x, end(places).astype(int), 0) for end in (np.floor, np.ceil))
        low, lower, median, upper, high = below + places % 1 * (above - below)
        self._range, mean = high - low, np.nansum(x, axis=0) / n
        sd = np.sqrt(np.nansum((x - mean) ** 2, axis=0) / (n - 1))
        se, geometric = sd / np.sqrt(n), np.exp(np.nansum(np.log(x), axis=0) / n)
        others = [2 * sd, sd**2, sd * np.sqrt(1 - 1 / n), 2 * se, 1.96 * se, sd / mean, 100 * sd / mean]
        others += [geometric, lower, upper, upper - lower, self._range]
        usual = [mean, n * mean, sd, n, median, se, low, high]
        self._values = np.array(usual + others)
        self._priors = np.array([0.25, 0.2, 0.15, 0.08, 0.06, 0.04, 0.03, 0.03] + [0.013] * len(others))

    def evidence(self, table: Array, at: int) -> float:
        """The log Bayes factor for one row of a table. A statistic that has served one row serves no other.

        It must fit half of the columns. They are seldom independent, so the r-th most telling counts 1 / r.
        """
        row = table[at]
        used = (self._range > 0) & ~np.isnan(row)
        if not used.any():
            return 0.0 if np.isnan(row).all() else np.log(_UNLISTED)
        step, gaps, blur = _last_digit(row), np.abs(self._values - row), _ROUNDING * np.abs(row)
        is_match = gaps <= step / 2 + blur
        is_match &= 2 * is_match[:, used].sum(axis=1, keepdims=True) >= used.sum()
        width = 2 * np.maximum(gaps, np.minimum(step, self._step) / 2 + blur)
        around = np.vstack([table[max(at - _WINDOW, 0) : at], table[at + 1 : at + _WINDOW]])
        chance = np.fmax(_chance(row, width, around), _chance(row, width, self._latest))  # data may drift
        chance = np.fmax(chance, _ANY_SIZE * np.minimum(width / np.abs(row), 1))
        cells = np.log(_UNLISTED + np.where(is_match, 1 / chance, 0))[:, used]
        ranks = np.argsort(np.argsort(-np.abs(cells), axis=1), axis=1) + 1
        each = np.log(self._priors) + (cells / ranks).sum(axis=1)
        if is_match[best := each.argmax(), used].any():
            self._values[best] = np.nan
        return float(np.logaddexp.reduce(each))


def _chance(row: Array, width: Array, others: Array) -> Array:
    """That data lie this near the row: by its nearest neighbours, with Cauchy tails beyond the other rows."""
    distances, count = np.sort(np.abs(others - row), axis=0), (~np.isnan(others)).sum(axis=0)
    reach, span = np.fmax.reduce(distances[:_NEIGHBOURS]), np.fmax.reduce(others) - np.fmin.reduce(others)
    density = np.minimum(count, _NEIGHBOURS) / (2 * count * np.maximum(reach, width))
    ties = (distances <= _ROUNDING * np.abs(row)).sum(axis=0) / count
    return np.fmax(ties, width * density * span / np.fmax(np.fmax.reduce(distances), span))


def _last_digit(values: Array) -> Array:
    """The place of each value's last decimal, such as 0.01 for 2.35, and 1 for a whole number or a gap."""
    scaled = values[..., None] * _POWERS
    return 1 / _POWERS[np.argmax(np.abs(scaled - scaled.round()) <= _ROUNDING / 2 * np.abs(scaled), axis=-1)]
