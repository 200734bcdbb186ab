"""A log likelihood or a log density of one parameter, tabulated finely wherever it is high."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from unmix.numerics.arrays import Array

_DEPTH = 12.0  # below the highest value, where the curve stops mattering
_TOLERANCE = 0.01  # on the interpolation at the top, before its last refinement
_MOST_HALVINGS = 30
_PIECES = 32  # into which each gap between nodes is cut, to read the curve


class LogCurve(NamedTuple):
    nodes: Array
    values: Array

    @classmethod
    def of(cls, function: Callable[[float], float], nodes: Array) -> "LogCurve":
        """Halve each gap that lies high or beside a peak, until interpolation predicts its middle."""
        curve = cls(nodes, np.array([function(node) for node in nodes]))
        is_rough = np.ones(len(nodes) - 1, bool)
        for _ in range(_MOST_HALVINGS):
            nodes, values = curve
            padded = np.pad(values, 1, constant_values=-np.inf)
            matters = (values > values.max() - _DEPTH) | (values > np.maximum(padded[:-2], padded[2:]))
            gaps = np.flatnonzero(is_rough & (matters[:-1] | matters[1:]))
            if not len(gaps):
                break
            middles = (nodes[gaps] + nodes[gaps + 1]) / 2
            found = np.array([function(middle) for middle in middles])
            depths = np.clip(
                values.max() - np.maximum(found, np.maximum(values[gaps], values[gaps + 1])), 0, 30
            )
            allowed = _TOLERANCE * np.exp(np.maximum(depths - 4, 0) / 2)
            is_rough[gaps] = np.abs(found - curve._spline()(middles)) > allowed
            is_rough = np.insert(is_rough, gaps + 1, is_rough[gaps])
            curve = cls(np.insert(nodes, gaps + 1, middles), np.insert(values, gaps + 1, found))
        return curve

    def mirrored(self) -> "LogCurve":
        return LogCurve(-self.nodes[::-1], self.values[::-1])

    def fine(self) -> tuple[Array, Array]:
        """Points close enough to join by straight lines, and the curve there less its highest value."""
        starts, gaps = self.nodes[:-1, np.newaxis], np.diff(self.nodes)[:, np.newaxis]
        points = np.append(starts + gaps * np.arange(_PIECES) / _PIECES, self.nodes[-1])
        return points, self._spline()(points) - self.values.max()

    def quantiles(self, shares: Any) -> Array:
        """Of the curve as a log density."""
        points, logs = self.fine()
        totals = np.append(0, np.cumsum(np.diff(points) * (np.exp(logs[:-1]) + np.exp(logs[1:]))))
        return np.interp(shares, totals / totals[-1], points)

    def within(self, drop: float) -> Array:
        """The first and last places at `drop` below the top; an infinity where the curve ends above that."""
        points, logs = self.fine()
        first, last = np.flatnonzero(logs >= min(-drop, logs.max()))[[0, -1]]
        ends = np.array([-np.inf, np.inf])
        for end, pair in enumerate(([first - 1, first], [last + 1, last])):
            if 0 <= pair[0] < len(points):
                ends[end] = np.interp(-drop, logs[pair], points[pair])
        return ends

    def _spline(self) -> Any:
        from scipy.interpolate import PchipInterpolator  # it never overshoots beside a cliff

        return PchipInterpolator(self.nodes, self.values)
