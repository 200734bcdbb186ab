"""A short run of the sampler, and what its end says of the columns' transforms and of any rows."""

import time
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtrc

from unmix.data.table import StandardTable, standardise
from unmix.data.table_transform import Transform, fit_bends
from unmix.numerics.arrays import Array
from unmix.numerics.multinormal import MISSING
from unmix.priors.multinormal import NormalWishartPrior, log_stray_density, whiteners
from unmix.priors.on_k import default_k_prior
from unmix.samplers.multivariate.chain import ColumnsChain, padded_components
from unmix.samplers.multivariate.fusion import NONE, Groups, fuse, fusion_rule
from unmix.samplers.multivariate.mixtures import MultivariateMixtures, Reading, read_rows
from unmix.samplers.multivariate.rare import rare_clusters
from unmix.samplers.multivariate.sweep import Record

_FIRST_CURVES = 30
_STATES, _CHOSEN_STATE = 10, 7  # of a run, in order of their number of populations
_WORK = 0.06  # nominal seconds, for those states
_SWEEPS_APART = (3, 100)
_RARE_SHARE = 0.02
_SKEWNESS_LEVEL = 1e-3  # of the test


class Pilot(NamedTuple):
    """One state of the run: its curves, the population of each, and the rows' `latent` weights.

    The rest sum up all the run's states. `ks` has their numbers of populations, `spare` is their mean number
    of further curves, and `df` is the harmonic mean of their degrees of freedom.
    """

    transform: Transform
    table: StandardTable
    record: Record
    curves: Groups
    population: NDArray[np.int64]
    latent: Array
    ks: NDArray[np.int64] = np.zeros(0, np.int64)
    spare: float = 0.0
    df: float = np.inf

    @property
    def within_sds(self) -> Array:
        """Of each standardised column, within the curves."""
        size, _, covariance = (array[0] for array in self.curves)
        return np.sqrt(np.minimum(np.diag(np.average(covariance, 0, size)), 1))

    @property
    def is_skewed(self) -> bool:
        """Whether the curves' rows are skewed, by the test of Mori, Rohatgi & Szekely (1994).

        A short run can miss the spare curves that such rows would support.
        """
        label, values, statistic, df = self.record.label[0], self._true_values, 0.0, 0
        for j, whitener in enumerate(whiteners(self.curves.covariance[0])):
            residuals = (values[label == j] - self.curves.mean[0, j]) @ whitener.T
            residuals *= np.sqrt(self.latent[label == j, np.newaxis])
            residuals -= residuals.mean(axis=0)
            (n, d), skewness = residuals.shape, np.square(residuals).sum(axis=1) @ residuals
            statistic, df = statistic + skewness @ skewness / (2 * n * (d + 2)), df + d
        return bool(chdtrc(df, statistic) < _SKEWNESS_LEVEL)

    def bent(self, free: NDArray[np.bool_]) -> Transform:
        """The transform of the `free` columns under which the populations are most nearly normal."""
        label = self.record.label[0]
        group = np.where(label >= 0, self.population[np.maximum(label, 0)], NONE)
        values = self.transform.inverse(self.table.centre + self.table.scale * self._true_values)
        # The latent weights discount the very tail that a bend would draw in, so they count only by half.
        kept, latent = group != NONE, np.sqrt(self.latent)
        return fit_bends(
            self.transform, values[kept], group[kept], latent[kept], self.record.pooling[0], free
        )

    def standard(self, values: Array, errors: Array | None) -> tuple[Array, Array | None]:
        """Rows in the user's units, on this run's scale."""
        return standardise(*self.transform.with_errors(values, errors), self.table.centre, self.table.scale)

    def membership(self, values: Array, errors: Array | None) -> Array:
        return self._read(np.arange(self.population.max() + 1), *self.standard(values, errors)).membership

    def strata(
        self, values: Array, errors: Array | None, rng: np.random.Generator
    ) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """Each row's stratum, and its rare cluster or 0.

        Stratum 0 has the strays. Then come the common populations, and then the rare clusters.
        """
        (size, mean, covariance), n, box = (
            (array[0] for array in self.curves),
            len(self.latent),
            self.table.box,
        )
        values, noise = self.standard(values, errors)
        sizes = np.bincount(self.population + 1, size)[1:]
        common = np.flatnonzero(sizes >= min(_RARE_SHARE * n, sizes.max()))
        reading = self._read(common, values, noise)
        as_stray = np.log((n + 1 - sizes[common].sum()) / n) + log_stray_density(values, noise, box)
        stratum = np.where(as_stray > reading.log_density, 0, 1 + reading.membership.argmax(axis=1))

        shares = size * (self.population == common[:, np.newaxis])
        means = shares @ mean / sizes[common, np.newaxis]
        typical = np.average(covariance, 0, shares.sum(axis=0))
        if box and box.is_flat:  # a cluster must stand out of the field, wherever it is
            means, typical = np.zeros_like(means[:1]), self.table.spread
        log_density = np.logaddexp(reading.log_density, as_stray)
        rare = np.zeros(len(values), np.intp)
        whole = (
            slice(None) if noise is None else (noise < MISSING).all(axis=1)
        )  # a row with gaps has no place
        if len(rare[whole]):
            rare[whole] = rare_clusters(values[whole], log_density[whole], means, typical, rng)
        return np.where(rare > 0, len(common) + rare, stratum), rare

    @property
    def _true_values(self) -> Array:
        return self.table.values if self.table.noise is None else self.record.values[0]

    def _read(self, populations: NDArray[np.intp], values: Array, noise: Array | None) -> Reading:
        """Score standard rows under some of the populations. With noise, curves count as normal."""
        used = np.isin(self.population, populations)
        size, mean, covariance = (array[:, used] for array in self.curves)
        mixture = MultivariateMixtures(size / len(self.latent), mean, covariance)
        owner = np.searchsorted(populations, self.population[used])
        df = self.record.df[0] if noise is None else np.inf
        return read_rows(mixture, values, noise, membership=owner, df=df)


def run_pilot(
    transform: Transform,
    table: StandardTable,
    prior: NormalWishartPrior,
    rng: np.random.Generator,
    deadline: float,
) -> Pilot:
    chain = ColumnsChain(table, prior, default_k_prior(len(table.values)), 1.0, _FIRST_CURVES, rng)
    for _ in chain.search():
        if time.monotonic() > deadline:
            chain.end_search()
            break
    before, states = chain.work, []
    chain.run(1, _STATES if time.monotonic() < deadline else 1)
    thin = int(np.clip(_WORK / (chain.work - before), *_SWEEPS_APART))
    for _ in range(_STATES):
        record = chain.run(1, thin if time.monotonic() < deadline else 1, keep_rows=True)
        components = padded_components(record)
        curves = Groups(*(components[name][:, : record.occupied[0]] for name in Groups._fields))
        population = populations_of(record, table, curves)[0]
        states.append(Pilot(transform, table, record, curves, population, chain.rows.latent.copy()))
    ks = np.array([state.population.max() + 1 for state in states])
    spare = np.mean([len(state.population) for state in states]) - ks.mean()
    df = 1 / np.mean([1 / state.record.df[0] for state in states])
    # Fusing makes up for too little bend, but nothing undoes a bend that hides a population. So err finer.
    return states[np.argsort(ks, kind="stable")[_CHOSEN_STATE]]._replace(ks=ks, spare=float(spare), df=df)


def populations_of(record: Record, table: StandardTable, curves: Groups) -> NDArray[np.int64]:
    """Draws x curves: the population of each, for a record that has its rows."""
    inflation = (1 + 2 / (np.maximum(record.df, 4) - 2)).reshape(-1, 1, 1, 1)
    values = table.values[np.newaxis] if table.noise is None else record.values
    rule, curves = fusion_rule(*table.values.shape), curves._replace(covariance=inflation * curves.covariance)
    field = np.log(table.box.high - table.box.low).sum() if table.box and table.box.is_flat else None
    return fuse(rule, curves, values, record.label, field)
