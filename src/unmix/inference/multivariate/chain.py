"""One chain of the allocation sampler: its start, its warm-up and its draws."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from unmix.inference.driver import Block
from unmix.inference.multivariate import kernel
from unmix.inference.multivariate.kernel import Plan, Record, run_sweeps
from unmix.inference.multivariate.splits import new_pair
from unmix.inference.multivariate.state import Floats, Rows, new_clusters, new_rows, new_space
from unmix.model.k_priors import MAX_COMPONENTS, KPrior
from unmix.model.multinormal_prior import ComponentPrior
from unmix.model.partitions import partition_prior
from unmix.model.table import Table

_FIRST_ROWS = 1000
_GROWTH = 4
_MANY = 12
_WILD = 50.0
_QUIET_DOUBT = 1e-3
_TURNS = 32
_SLICE_SECONDS = 0.1


class ColumnsChain:
    """The rows of `table` must be in random order, because the warm-up takes them in from the front."""

    def __init__(
        self,
        table: Table,
        prior: ComponentPrior,
        prior_k: KPrior,
        concentration: float,
        many: bool,
        rng: Generator,
    ) -> None:
        n, d = table.values.shape
        self.work = 0.0
        self.prior = prior
        self.clusters = new_clusters(d)
        self.tally = np.zeros(6)
        self._table, self._prior_k, self._concentration = table, prior_k, concentration
        self._many, self._rng = many, rng
        self._all_rows = new_rows(table.values, table.noise)
        self._trial, self._pair, self._space = new_clusters(d), new_pair(n, d), new_space(d)
        self.take_rows(min(n, max(_FIRST_ROWS, 40 * d)))

    def take_rows(self, count: int) -> None:
        """Work on the first `count` rows, visiting all of them in every sweep."""
        self.rows = Rows._make(array[:count] for array in self._all_rows)
        self.partition = partition_prior(self._prior_k, count, self._concentration)
        noisy = self.rows.noise.any(axis=1) if len(self.rows.noise) else np.zeros(count, bool)
        self.plan = Plan(
            noisy=np.flatnonzero(noisy).astype(np.int32),
            busy=np.flatnonzero(~noisy).astype(np.int32),
            quiet=np.zeros(0, np.int32),
            turns=1,
            picking=np.linspace(0, 1, count + 1),
            transfers=0.0,
            births=4.0,
            splits=1.0,
            poolings=1.0 * (self.prior.most_pooling > self.prior.least_pooling),
            learn_shape=True,
        )

    def start(self) -> None:
        """One cluster or many, around random rows. Wild rows begin apart, where they can do no harm."""
        values, clusters = self.rows.values, self.clusters
        n, d = values.shape
        most = int(np.flatnonzero(np.isfinite(self.partition.log_v)).max())
        count = min(most, _MANY, max(2, n // (d + 2))) if self._many else 1
        size = np.abs(values).max(axis=1)
        tame = np.flatnonzero(size <= max(_WILD, np.median(size)))
        seeds = self._rng.choice(tame, min(count, len(tame)), replace=False)
        distances = [np.square(values - values[seed]).sum(axis=1) for seed in seeds]
        while (
            len(distances) < min(most, 2 * _MANY) and (far := np.min(distances, axis=0)).max() > d * _WILD**2
        ):
            distances.append(np.square(values - values[far.argmax()]).sum(axis=1))
        used, self.rows.label[:] = np.unique(np.argmin(distances, axis=0), return_inverse=True)
        clusters.occupied[0] = len(used)
        clusters.pooling[0] = min(self.prior.most_pooling, self.prior.least_pooling + self.prior.block)
        clusters.shape[:] = np.linalg.inv(self.prior.shape_rate) * self.prior.shape_df / 2
        clusters.whitener[: len(used)] = np.eye(d)
        clusters.mean[: len(used)] = 1e150  # so improbable that the first draw replaces it

    def warm_up(self) -> Iterator[None]:
        n = len(self._table.values)
        self.start()
        rounds = 12
        while True:
            yield from self._explore(rounds)
            if len(self.rows.label) == n:
                return
            self.take_rows(n if 1.5 * _GROWTH * len(self.rows.label) > n else _GROWTH * len(self.rows.label))
            rounds = 4

    def _explore(self, rounds: int) -> Iterator[None]:
        """Run with many splits and merges until the number of clusters has rested, then set the plan."""
        n, d = self.rows.values.shape
        exact = self.plan.busy
        loneliness, doubt = np.zeros((2, n))
        sweeps = max(1, min(20, 40_000 // n))
        self.plan = self.plan._replace(splits=0.0, poolings=0.0, births=0.0)
        poolings = 1.0 * (self.prior.most_pooling > self.prior.least_pooling)
        self.advance(1, 2)
        done = rested = 0
        while rested < rounds and done < 5 * rounds:
            t = int(self.clusters.occupied[0])
            alone = self._loneliness()
            self.plan = self.plan._replace(
                picking=_distribution(alone),
                transfers=float(min(n, 8 * d)),
                births=4.0,
                poolings=poolings,
                splits=(t + 1) * max(0.5, t / 4 / sweeps),
            )
            large = np.sum(self.clusters.size[:t] > n / 200)
            for _ in range(sweeps):
                self.advance(1, 1)
                yield
            done += 1
            rested += 1
            if np.sum(self.clusters.size[: self.clusters.occupied[0]] > n / 200) != large:
                rested //= 2
            loneliness += (alone - loneliness) / min(done, rounds)
            doubt += (self.rows.doubt - doubt) / min(done, rounds // 2)
        t = int(self.clusters.occupied[0])
        quiet = (doubt[exact] < _QUIET_DOUBT) & (n > 2 * _FIRST_ROWS)
        self.plan = self.plan._replace(
            busy=exact[~quiet],
            quiet=exact[quiet],
            turns=int(np.clip(quiet.sum() // _FIRST_ROWS, 1, _TURNS * max(1, n // 100_000))),
            picking=_distribution(loneliness),
        )
        split = self._split_seconds(1, n / t) * 4 / (t + 1)
        self.plan = self.plan._replace(splits=SPLIT_SHARE * self._sweep_seconds(t) / split)

    def _loneliness(self) -> Floats:
        """Roughly the chance that each row would take a cluster of its own."""
        t, rows = int(self.clusters.occupied[0]), self.rows
        log_v, whitener = self.partition.log_v, self.prior.mean_whitener
        opening = log_v[t + 1] - log_v[t] if np.isfinite(log_v[t + 1]) else 0.0
        distance = np.einsum("ia,ia->i", *[rows.values @ whitener.T] * 2)
        d = len(whitener)
        log_prior = (
            np.log(np.diag(whitener)).sum() - d / 2 * math.log(2 * math.pi) - np.minimum(distance / 2, 2 * d)
        )
        odds = np.exp(np.minimum(opening + log_prior - rows.log_density - math.log(len(distance)), 0))
        return np.where(self.clusters.size[rows.label] <= d, 1.0, odds)

    def _sweep_seconds(self, t: float) -> float:
        d, plan = len(self.clusters.shape), self.plan
        exact = len(plan.busy) + len(plan.quiet) / plan.turns
        per_exact = 8 + d + t * (0.6 + 0.02 * d * self.prior.block)
        per_noisy = 30 + 15 * d + 2 * d * d + (t + 1) * (2 + d + 0.03 * d**3)
        per_cluster = 1000 + 30 * d * d + 1.0 * d**3
        return 1e-9 * (exact * per_exact + len(plan.noisy) * per_noisy + t * per_cluster)

    def _split_seconds(self, tries: float, rows: float) -> float:
        d = len(self.clusters.shape)
        per_try = 12 * (400 + 20 * d * d + 0.3 * d**3) + 0.5 * len(self.rows.label)
        return 1e-9 * (tries * per_try + rows * (30 + 3 * d + 1.0 * d * self.prior.block))

    def advance(self, draws: int, thin: int) -> Block:
        d, before = len(self.clusters.shape), self.tally.copy()
        room = draws * MAX_COMPONENTS  # memory that is never written costs nothing
        whole, real = np.empty((2, draws), np.int64), np.empty((2, draws))
        record = Record._make(
            [*whole, *real, *np.empty((2, room)), np.empty((room, d)), np.empty((room, d, d))]
        )
        run_sweeps(
            self._rng, self.prior, self.partition, self.plan, self.clusters, self._trial, self.rows,
            self._pair, self._space, self.tally, record, thin,
        )  # fmt: skip
        spent = self.tally - before
        self.work += draws * thin * self._sweep_seconds(spent[kernel.CLUSTER_SWEEPS] / (draws * thin))
        self.work += self._split_seconds(spent[kernel.SPLIT_TRIES], spent[kernel.SPLIT_ROWS])
        block = record._asdict()
        present = np.arange(record.k.max()) < record.k[:, np.newaxis]
        for name in ("size", "weight", "mean", "covariance"):
            padded = np.full(present.shape + block[name].shape[1:], np.nan)
            padded[present] = block[name][: present.sum()]
            block[name] = padded
        return block


SPLIT_SHARE = 0.5


def _distribution(loneliness: Floats) -> Floats:
    """Half the births pick a row by its loneliness, and half at random."""
    cumulative = np.cumsum(np.append(0.0, loneliness + loneliness.mean() + 1e-300))
    return cumulative / cumulative[-1]
