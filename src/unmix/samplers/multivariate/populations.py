"""Sampling populations in several columns: normal or Student curves beside strays, fused in each draw.

A population's share, mean and covariance are those of its rows in the user's units, under a Bayesian
bootstrap (Rubin 1981). So they mean the same whatever its shape, and whatever the columns' transforms. Where
populations overlap, their shapes decide how rows are shared out, and a fitted shape is never quite right. So
each draw also tilts the odds of such rows at random, which widens the intervals and leaves k alone.
Under truncation the rows do not show a whole population, so its figures are those of its curves.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.special import entr

from unmix.data.table import standardise
from unmix.numerics.arrays import Array
from unmix.numerics.compiling import compiled
from unmix.numerics.triangular import add_outer
from unmix.priors.multinormal import remove_excess
from unmix.priors.on_k import MAX_COMPONENTS, KPrior
from unmix.samplers.diagnostics import Diagnostics
from unmix.samplers.driver import Block, Run
from unmix.samplers.multivariate.chain import FIRST_CLUSTERS, ColumnsChain, padded_components
from unmix.samplers.multivariate.fusion import NONE, Groups, pooled
from unmix.samplers.multivariate.pilot import populations_of
from unmix.samplers.multivariate.sampling import run_within_cap
from unmix.samplers.multivariate.state import SLOTS
from unmix.samplers.multivariate.subsample import Subsample
from unmix.samplers.multivariate.sweep import Record

WATCHED = ("k", "entropy", "dispersion", "log_likelihood")
"""The populations' number, the entropy of their weights and the mean square of their means; and the fit."""

_RESTARTS, _RESTART_WORK = 2, 0.5  # the most, and the nominal seconds within which they must begin
_RARE_SEEDS = 8
_SECONDS_PER_PRODUCT, _SECONDS_PER_ROW = 3e-10, 6e-8  # nominal, of summarising a draw


def sample_populations(
    design: Subsample, prior_k: KPrior, concentration: float, run: Run
) -> tuple[Block, Diagnostics]:
    """Populations standardised as `design.original` is, and their curves on the working scale."""
    chain = partial(PopulationsChain, design, _RESTART_WORK * run.work_scale, prior_k, concentration)
    return run_within_cap(chain, WATCHED, len(design.values), run)


class PopulationsChain(ColumnsChain):
    """If k is fixed, each of that many curves is a population."""

    def __init__(
        self,
        design: Subsample,
        restart_work: float,
        prior_k: KPrior,
        concentration: float,
        first_clusters: int,
        rng: Generator,
        most_work: float = np.inf,
    ) -> None:
        super().__init__(
            design.table, design.prior, prior_k, concentration, first_clusters, rng, None, most_work
        )
        self._design, self._is_fixed = design, prior_k.family == "fixed"
        self._restart_work = restart_work if design.is_misfit and not design.table.box else 0.0
        self._values = standardise(design.values, None, design.original.centre, design.original.scale)[0]

    def start(self) -> None:
        """The usual start, cut up further by the pilot's populations if the prior has room for that."""
        super().start()
        label, is_placed = self.rows.label, self.rows.label >= 0
        cells = self._design.start[: len(label)] * SLOTS + label
        used, seeded = np.unique(cells[is_placed], return_inverse=True)
        if len(used) <= MAX_COMPONENTS and np.isfinite(self.partition.log_v[len(used)]):
            label[is_placed], self.clusters.occupied[0] = seeded, len(used)
            self.clusters.whitener[: len(used)] = np.eye(self._values.shape[1])

    def search(self) -> Iterator[None]:
        """Spare curves can be placed in many ways, and one search often ends in a poor one."""
        yield from super().search()
        for _ in range(_RESTARTS):
            if self.work < self._restart_work:
                yield from self.restart(max(FIRST_CLUSTERS))

    def group_seeds(self) -> NDArray[np.intp]:
        """Also some rows of each rare cluster, which may be in doubt."""
        start = self._design.start
        rare = [np.flatnonzero(start == j)[:_RARE_SEEDS] for j in range(start.min(), 0)]
        return np.concatenate([super().group_seeds(), *rare])

    def advance(self, draws: int, thin: int) -> Block:
        self.end_search()
        record, (n, d) = self.run(draws, thin, keep_rows=True), self._values.shape
        self.work += draws * n * (_SECONDS_PER_ROW + _SECONDS_PER_PRODUCT * d * d)
        components, used = padded_components(record), record.k if self._is_fixed else record.occupied
        log_likelihood, box = record.log_likelihood, self._design.table.box
        if box:
            log_likelihood = self.truncated_likelihood(
                record, components, self.seen_weights(record, components)
            )
        is_curve = np.arange(used.max()) < used[:, np.newaxis]
        curves = Groups(*(components[name][:, : used.max()] for name in Groups._fields))
        for array in curves:
            array[~is_curve] = np.nan
        if self._is_fixed:
            owner = np.tile(np.arange(used.max()), (draws, 1))
        else:
            owner = populations_of(record, self._design.table, curves)
        owners = np.column_stack([owner, np.full(draws, NONE)])  # the strays take the last place
        place = np.where(record.label < 0, used.max(), record.label).astype(np.intp)
        row_owner = np.take_along_axis(owners, place, axis=1)
        tilts = np.column_stack([self.rng.standard_normal(owner.shape), np.zeros(draws)])
        masses, tilt = self.rng.gamma(self._design.weights, size=(draws, n)), self._design.tilt
        masses *= np.exp(tilt * np.take_along_axis(tilts, row_owner, axis=1) - tilt**2 / 2)  # of mean 1

        size, weight = (_sums(place, terms, owners.shape[1]) for terms in (self._design.weights, masses))
        prior = np.column_stack(
            [is_curve * self.partition.offset, np.full(draws, self.prior.stray_concentration)]
        )
        weight += self.rng.gamma(prior)
        weight /= weight.sum(axis=1, keepdims=True)
        k = owner.max(axis=1) + 1
        is_population = np.arange(k.max()) < k[:, np.newaxis]
        sizes, shares = (_sums(owners + 1, terms, k.max() + 1) for terms in (size, weight))
        if box:
            stands_for = (size[:, :-1] + 1) / (np.nan_to_num(curves.size) + 1)
            whole = np.where(is_curve, components["weight"][:, : used.max()] * stands_for, 0)
            weight[:, :-1] = whole * (1 - weight[:, -1:]) / whole.sum(axis=1, keepdims=True)
            share, mean, covariance = self._of_curves(record, owner, curves._replace(size=whole))
        else:
            share, (mean, covariance) = shares[:, 1:], self._moments(record, row_owner, masses, sizes[:, 1:])
        share = share / share.sum(axis=1, keepdims=True)
        populations = {"size": sizes[:, 1:], "weight": share, "mean": mean, "covariance": covariance}
        for array in populations.values():
            array[~is_population] = np.nan
        return populations | {
            "k": k,
            "occupied": (populations["size"] > 0).sum(axis=1),
            "background" if box and box.is_flat else "strays": shares[:, 0],
            "entropy": np.nansum(entr(share), axis=1),
            "dispersion": np.nansum(share * np.square(mean).sum(axis=2), axis=1),
            "log_likelihood": log_likelihood,
            "pooling": record.pooling,
            "df": record.df,
            "components": record.k,
            "component_k": used,
            "component_population": np.where(is_curve, owner, np.nan),
            "component_weight": np.where(is_curve, weight[:, :-1], np.nan),
            "component_mean": curves.mean,
            "component_covariance": curves.covariance,
        }

    def _of_curves(self, record: Record, owner: NDArray[np.int64], curves: Groups) -> Groups:
        """The populations' weights and moments, from those of their curves. No column is bent."""
        table, original, (low, high, _) = self._design.table, self._design.original, self._design.transform
        inflation = (1 + 2 / (record.df - 2)).reshape(-1, 1, 1, 1)
        weight, mean, covariance = pooled(owner, curves._replace(covariance=inflation * curves.covariance))
        slope = table.scale * (high - low) / original.scale
        covariance = np.where(
            weight[..., np.newaxis, np.newaxis] > 0, covariance * np.outer(slope, slope), np.nan
        )
        remove_excess(covariance, original.excess)
        origin = (low + (high - low) * table.centre - original.centre) / original.scale
        return Groups(weight, origin + slope * mean, covariance)

    def _moments(
        self, record: Record, owner: NDArray[np.int64], masses: Array, size: Array
    ) -> tuple[Array, Array]:
        """Draws x populations x ...: means and covariances, from each row's `owner` and bootstrap mass."""
        d, original = self._values.shape[1], self._design.original
        mean, covariance = np.zeros((*size.shape, d)), np.zeros((*size.shape, d, d))
        _weighted_moments(self._true_values(record), owner, masses, mean, covariance)
        covariance += np.tril(covariance, -1).swapaxes(2, 3)
        variance = np.diagonal(covariance, axis1=2, axis2=3).copy()
        # Too few rows leave a covariance singular, so its correlations then fade.
        rows = np.maximum(size, 2)[..., np.newaxis, np.newaxis]
        covariance *= 1 - np.clip((d / rows) ** 4 / 2, 1e-9, 0.5)
        covariance[..., range(d), range(d)] = np.where(
            size[..., np.newaxis] > 1.5, np.maximum(variance, original.rounding), 1
        )
        covariance *= (rows + 1) / (rows - 1)  # undoes the bootstrap's bias
        remove_excess(covariance, original.excess - original.rounding)
        return mean, covariance

    def _true_values(self, record: Record) -> Array:
        """Draws x rows x columns, or 1 x rows x columns if nothing is drawn."""
        table, original = self._design.table, self._design.original
        if table.noise is None:
            return self._values[np.newaxis]
        rows, columns = np.nonzero(table.variances)
        images = table.centre[columns] + table.scale[columns] * record.values[:, rows, columns]
        drawn = self._design.transform.take(columns).inverse(images)
        values = np.repeat(self._values[np.newaxis], len(drawn), axis=0)
        values[:, rows, columns] = (drawn - original.centre[columns]) / original.scale[columns]
        return values


def _sums(place: NDArray[np.intp], terms: Array, places: int) -> Array:
    """Draws x places: the total of the `terms` that each draw puts in each place."""
    cells = place + places * np.arange(len(place))[:, np.newaxis]
    totals = np.bincount(cells.ravel(), np.broadcast_to(terms, place.shape).ravel(), places * len(place))
    return totals.reshape(-1, places).astype(float)


@compiled
def _weighted_moments(
    values: Array, owner: NDArray[np.int64], masses: Array, mean: Array, covariance: Array
) -> None:
    """Fill in each population's mean and the lower triangle of its covariance, in two passes."""
    total, step = np.empty(mean.shape[1]), np.empty(mean.shape[2])
    for draw in range(len(owner)):
        rows, centre = values[draw % len(values)], mean[draw]
        for j in range(len(total)):
            total[j] = 1e-300
        for i in range(len(rows)):
            j = owner[draw, i]
            if j != NONE:
                total[j] += masses[draw, i]
                for a in range(len(step)):
                    centre[j, a] += masses[draw, i] * rows[i, a]
        for j in range(len(total)):
            for a in range(len(step)):
                centre[j, a] /= total[j]
        for i in range(len(rows)):
            j = owner[draw, i]
            if j != NONE:
                for a in range(len(step)):
                    step[a] = rows[i, a] - centre[j, a]
                add_outer(covariance[draw, j], masses[draw, i] / total[j], step)
