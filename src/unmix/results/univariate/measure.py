"""The posterior of the mixing measure itself, which needs no labels and no choice of k."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from unmix.families.interface import Link
from unmix.measures.merging import Merged, merge_truncate_merge
from unmix.measures.mixture import Mixture, as_mixture
from unmix.measures.transport import wasserstein, wasserstein_to
from unmix.numerics.arguments import interval_ends, whole_number
from unmix.numerics.arrays import Array, evenly
from unmix.results.probabilities import shares, text_keys
from unmix.results.result import LEVEL, Component
from unmix.results.text import framed, paragraphs
from unmix.results.univariate.estimate import point_table
from unmix.results.wording import chance

if TYPE_CHECKING:
    from unmix.results.univariate.fit import UnivariateFit

_LEVELS = 200
_MEDIAN_DRAWS = 4000
_PLAUSIBLE = 0.01  # the probability of a k


@dataclass(frozen=True)
class Ball:
    """The measures within `radius` of `centre` hold at least `level` of the posterior. Test with `in`."""

    centre: Mixture
    radius: float
    level: float
    order: float

    def __contains__(self, measure: Any) -> bool:
        return wasserstein(measure, self.centre, self.order) <= self.radius


class MergedDraws(NamedTuple):
    """`p_k` is {count: probability} for the atoms that are left, and `draws` holds them."""

    p_k: dict[int, float]
    draws: Merged


class MeasurePosterior:
    """What `fit.measure` gives. Atoms are locations in the user's units, as in `unmix.estimate`."""

    def __init__(self, fit: "UnivariateFit") -> None:
        self._fit = fit

    @cached_property
    def atoms(self) -> Array:
        """Draws x components, padded with NaN like `weights`."""
        return self._fit.draws.flat(self._fit.predictor.kernel.location_name)

    @property
    def weights(self) -> Array:
        return self._fit.mixtures.weight

    def mode(self, k: int | None = None) -> Mixture:
        """The draw of highest posterior density among those with `k` components, by default `fit.k`."""
        fit = self._fit
        k = fit.k if k is None else k
        chosen = fit.draws_with(k)
        heights = fit.settings["alpha"] * fit.draws.flat("log_likelihood") + fit.draws.flat("log_prior")
        best = chosen[heights[chosen].argmax()]
        return Mixture(self.weights[best, :k], self.atoms[best, :k])

    def estimate(self, k: int | None = None) -> Mixture:
        """The recommended estimate: the measure with the least expected Wasserstein distance of order 1.

        Each of its quantiles is the posterior median of that quantile, so it has many light atoms. With
        `k`, it is the measure of at most k atoms that lies nearest to that one.
        """
        if k is None:
            return self._median
        return _nearest_with(self._median, whole_number("k", k, 1))

    def ball(self, level: float = LEVEL, centre: Any = None, order: float = 1) -> Ball:
        """The least Wasserstein ball about `centre`, or `estimate()`, that holds `level` of the draws.

        The default prior on k favours few atoms, and a ball of its draws would often miss a truth with more.
        So under that prior the ball holds `level` of the draws at each k that has a probability of 1%.
        """
        interval_ends(level)
        centre = self.estimate() if centre is None else as_mixture(centre)
        distances, fit = wasserstein_to(self.weights, self.atoms, centre, order), self._fit
        parts = [distances]
        if fit.settings.get("prior_k") == "default":
            parts += [distances[fit.draws_with(k)] for k, p in fit.p_k.items() if p >= _PLAUSIBLE]
        radius = max(np.quantile(part, level, method="inverted_cdf") for part in parts)
        return Ball(centre, float(radius), level, order)

    def merged(self, c: float = 0.5, radius: float | None = None, seed: int | None = 0) -> MergedDraws:
        """Merge-truncate-merge on every draw, with distances in units of a typical component's width."""
        places = self._in_widths()
        rows = None if radius is not None else max(self._fit.n * self._fit.settings["alpha"], 16)
        merged = merge_truncate_merge(self.weights, places, rows, radius=radius, c=c, seed=seed)
        # Atoms that are left have not moved, so each can be found among the draw's own.
        sources = np.array(
            [
                (places == atom[:, np.newaxis]).all(axis=2).argmax(axis=1)
                for atom in merged.atoms.swapaxes(0, 1)
            ]
        )
        atoms = np.where(np.isnan(merged.weights), np.nan, np.take_along_axis(self.atoms, sources.T, axis=1))
        return MergedDraws(shares(merged.k), merged._replace(atoms=atoms))

    def to_dict(self) -> dict[str, Any]:
        fit, ball = self._fit, self.ball()
        measures = {
            "mode": self.mode(),
            "estimate": ball.centre,
            "estimate_with_k": self.estimate(self._fit.k),
        }
        return (
            {"n": fit.n, "k": fit.k, "diagnostics": fit.diagnostics.to_dict()}
            | {
                name: {"weights": m.weights.tolist(), "atoms": m.atoms.tolist()}
                for name, m in measures.items()
            }
            | {
                "ball": {"radius": ball.radius, "level": ball.level, "order": ball.order},
                "p_k_merged": text_keys(self.merged().p_k),
            }
        )

    def summary(self) -> str:
        name, ball = self._fit.predictor.kernel.location_name, self.ball(centre=self.estimate(self._fit.k))

        def table(measure: Mixture) -> list[str]:
            pairs = zip(measure.weights, measure.atoms, strict=True)
            return point_table([Component({"weight": weight, name: atom}) for weight, atom in pairs])

        left = ", ".join(f"{k} ({chance(self._fit, p)})" for k, p in self.merged().p_k.items() if p >= 0.005)
        return framed(
            self._fit.diagnostics,
            [
                "The mixing measure's posterior mode:",
                *table(self.mode()),
                f"The recommended estimate, cut down to k = {ball.centre.k}:",
                *table(ball.centre),
                f"Its {ball.level:.0%} credible ball has a Wasserstein radius of {ball.radius:.3g}.",
                f"Atoms left by merge-truncate-merge: {left}.",
                "",
                *paragraphs(self._fit.notes),
            ],
        )

    def __repr__(self) -> str:
        return self.summary()

    @cached_property
    def _median(self) -> Mixture:
        chosen = evenly(len(self.weights), _MEDIAN_DRAWS)
        order = np.argsort(self.atoms[chosen], axis=1)
        atoms, weights = (
            np.take_along_axis(array[chosen], order, axis=1) for array in (self.atoms, self.weights)
        )
        below = weights.cumsum(axis=1)  # the padding is last, and compares as False
        steps = below[:, :-1][~np.isnan(below[:, 1:])]
        # The median can change only where some draw steps to its next atom.
        inner = np.quantile(steps, (np.arange(_LEVELS) + 0.5) / _LEVELS) if len(steps) else steps
        edges = np.unique(np.concatenate([[0.0, 1.0], inner.clip(0, 1)]))
        last, draws = (~np.isnan(atoms)).sum(axis=1) - 1, np.arange(len(atoms))
        medians = [
            np.median(atoms[draws, np.minimum((below < level).sum(axis=1), last)])
            for level in (edges[:-1] + edges[1:]) / 2
        ]
        distinct, which = np.unique(medians, return_inverse=True)
        return Mixture(np.bincount(which, np.diff(edges)), distinct)

    def _in_widths(self) -> Array:
        """Draws x components x 2: locations and spreads, on scales where one row's noise is about 1."""
        (weight, location, spread, _), predictor = self._fit.mixtures, self._fit.predictor
        if predictor.kernel.link != Link.SHIFT:  # the transforms that make the variance constant
            root = np.sqrt(self.atoms)
            root = root if predictor.kernel.link == Link.LOG_RATE else np.arcsin(root)
            return np.stack([2 * math.sqrt(predictor.side) * root, 0 * root], axis=2)
        log_width = np.log(np.hypot(spread, predictor.side))
        typical = np.exp(np.nansum(weight * log_width, axis=1, keepdims=True))
        return np.stack([location / typical, math.sqrt(2) * log_width], axis=2)


def _nearest_with(measure: Mixture, k: int) -> Mixture:
    """The nearest measure of at most k atoms: cut the atoms into runs, and put each at its median."""
    size, atoms = measure.k, measure.atoms - measure.atoms[0]
    mass, moment = (np.append(0.0, values.cumsum()) for values in (measure.weights, measure.weights * atoms))
    first, end = np.ogrid[: size + 1, : size + 1]
    middle = (np.searchsorted(mass, (mass[first] + mass[end]) / 2) - 1).clip(0, size - 1)
    costs = (
        moment[first]
        + moment[end]
        - 2 * moment[middle]
        + atoms[middle] * (2 * mass[middle] - mass[first] - mass[end])
    )
    costs[first >= end] = np.inf
    best, starts = costs[0], []
    for _ in range(min(k, size) - 1):
        totals = best[:, np.newaxis] + costs
        best = totals.min(axis=0)
        starts.append(totals.argmin(axis=0))
    cuts = [size]
    for start in reversed(starts):
        cuts.insert(0, start[cuts[0]])
    cuts.insert(0, 0)
    return Mixture(np.diff(mass[cuts]), measure.atoms[middle[cuts[:-1], cuts[1:]]])
