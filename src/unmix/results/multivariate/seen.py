"""Normal or Student curves as they are seen: in some of the columns, and through a truncating box."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from unmix.numerics.arrays import Array
from unmix.numerics.box import Box
from unmix.samplers.multivariate.mixtures import MultivariateMixtures

_POINTS = 10_000  # in all draws, at which the limits of the columns that a marginal leaves out are tried
_NEGLIGIBLE = 0.005  # the share of the weight that those limits may cut off unheeded
_BATCH = 2.0  # times the rows that are still wanted


class Curves(NamedTuple):
    """`df` broadcasts to draws x components, and is infinite for normals."""

    mixtures: MultivariateMixtures
    df: Array

    def inside(self, box: Box) -> Array:
        """Draws x components: the weight that lies in the box."""
        weight, mean, covariance = self.mixtures
        present, inside = ~np.isnan(weight), np.nan_to_num(weight)
        df = np.broadcast_to(self.df, weight.shape)
        inside[present] *= box.probability(mean[present], covariance[present], df[present])
        return inside

    def weighted(self, factor: Array | float) -> "Curves":
        return self._replace(mixtures=self.mixtures._replace(weight=self.mixtures.weight * factor))

    def enlargement(self, box: Box | None) -> Array | float:
        """The factor for each draw that leaves its total weight in the box."""
        if box is None:
            return 1.0
        return np.nansum(self.mixtures.weight, axis=1, keepdims=True) / self.inside(box).sum(
            axis=1, keepdims=True
        )

    def marginal(self, columns: Sequence[int], box: Box | None) -> "Curves":
        """Curves whose density is that of these columns, with the others integrated over the box.

        The others are drawn from each curve. A draw that lies in the box leaves the curve given that draw.
        """
        weight, mean, _ = self.mixtures
        others = [a for a in range(mean.shape[2]) if box and box.is_limited[a] and a not in columns]
        if box and others:
            box, rest = box.take(others), self._replace(mixtures=self.mixtures.marginal(others))
            if rest.inside(box).sum() < (1 - _NEGLIGIBLE) * np.nansum(weight):
                return self._given(list(columns), others, box)
        return self._replace(mixtures=self.mixtures.marginal(columns))

    def _given(self, columns: list[int], others: list[int], box: Box) -> "Curves":
        present, rng, p = ~np.isnan(self.mixtures.weight), np.random.default_rng(0), len(others)
        weight, mean, covariance = (array[present] for array in self.mixtures.marginal(others + columns))
        # Systematic sampling gives each curve its share of the points.
        each = np.searchsorted(np.cumsum(weight) / weight.sum(), (np.arange(_POINTS) + 0.5) / _POINTS)
        root, df = (
            np.linalg.cholesky(covariance)[each],
            np.broadcast_to(self.df, present.shape)[present][each],
        )
        steps = rng.standard_normal((_POINTS, p)) * _stretches(df, rng)
        centre = mean[each] + np.einsum("iab,ib->ia", root[:, :, :p], steps)
        widening = 1 + (np.square(steps).sum(axis=1) - p) / (df + p)
        scale = widening[:, np.newaxis, np.newaxis] * root[:, p:, p:] @ root[:, p:, p:].swapaxes(1, 2)
        share = np.where(box.excludes(centre[:, :p]), 0.0, weight.sum() / len(present))
        # Each point is a draw of its own, so their densities are averaged.
        given = MultivariateMixtures(*(array[:, np.newaxis] for array in (share, centre[:, p:], scale)))
        return Curves(given, df[:, np.newaxis] + p)

    def draw(self, size: int, rng: np.random.Generator, box: Box | None = None) -> Array:
        """Rows in proportion to the weights, in random order."""
        present = ~np.isnan(self.mixtures.weight)
        weight, mean, covariance = (array[present] for array in self.mixtures)
        df, rows = np.broadcast_to(self.df, present.shape)[present], mean[:0]
        while len(rows) < size:
            sizes = rng.multinomial(int(_BATCH * size) if box else size, weight / weight.sum())
            blocks = [
                mean[j]
                + rng.multivariate_normal(0 * mean[j], covariance[j], sizes[j], check_valid="ignore")
                * _stretches(np.full(sizes[j], df[j]), rng)
                for j in np.flatnonzero(sizes)
            ]
            drawn = rng.permutation(np.concatenate(blocks))
            rows = np.concatenate([rows, drawn[~box.excludes(drawn)] if box else drawn])
        return rows[:size]


def _stretches(df: Array, rng: np.random.Generator) -> Array:
    """A column of the factors that make normal rows Student."""
    return np.sqrt(df / rng.chisquare(df))[:, np.newaxis] if np.isfinite(df).all() else np.ones((len(df), 1))
