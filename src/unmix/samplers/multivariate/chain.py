"""One chain of the allocation sampler: its start, its warm-up and its draws."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from unmix.data.table import StandardTable
from unmix.numerics.arrays import Array
from unmix.priors.multinormal import NormalWishartPrior, log_stray_density
from unmix.priors.on_k import MAX_COMPONENTS, KPrior
from unmix.priors.partitions import partition_prior
from unmix.samplers.driver import Block
from unmix.samplers.multivariate import tuning
from unmix.samplers.multivariate.moments import new_buffer
from unmix.samplers.multivariate.split_merge import new_pair
from unmix.samplers.multivariate.state import RowState, new_clusters, new_rows, new_workspace
from unmix.samplers.multivariate.stored_splits import new_stored_splits, review
from unmix.samplers.multivariate.sweep import COUNTERS, Record, SweepPlan, run_sweeps

_FIRST_ROWS, _GROWTH = 1000, 4  # the warm-up takes in this many rows, and then that many times more
FIRST_CLUSTERS = (1, 12)
"""How many clusters the chains start with, by turns."""
_MOST_WILD = 20  # rows that start apart
_OPENINGS = 5  # tries at breaking up a single cluster
_LARGE_SHARE = 0.005
_WILD = 50.0  # sds from the centre
_TUNING_SWEEPS = (20, 130)  # before each of the last revisions of the schedule
_SEARCH_ROWS = 25_000  # past which the costlier searches are left out
_LOG_BONUS = 10.0  # added to the log acceptance ratio of splits and merges, when annealing begins


def move_wild_rows_forward(table: StandardTable) -> None:
    """Move a few of the wildest rows to the front, where a chain's start sets them apart."""
    size = np.maximum(table.values.max(axis=1), -table.values.min(axis=1))
    wild = np.flatnonzero(size[_FIRST_ROWS:] > _WILD) + _FIRST_ROWS
    wild = wild[np.argsort(-size[wild])[:_MOST_WILD]]
    for array in (table.values, table.noise):
        if array is not None:
            array[wild], array[: len(wild)] = array[: len(wild)].copy(), array[wild]


class ColumnsChain:
    """The rows of `table` must be in random order, because the warm-up takes them in from the front.

    The schedule and the stored splits are fixed by the end of the warm-up.
    """

    def __init__(
        self,
        table: StandardTable,
        prior: NormalWishartPrior,
        prior_k: KPrior,
        concentration: float,
        first_clusters: int,
        rng: Generator,
    ) -> None:
        n, d = table.values.shape
        self.work = 0.0
        self.prior = prior
        self.clusters, self.stored = new_clusters(d), new_stored_splits(d)
        self.counters = np.zeros(1, COUNTERS)
        self._prior_k, self._concentration, self.rng = prior_k, concentration, rng
        self._first_clusters = first_clusters
        log_stray = log_stray_density(table.values, table.noise) if prior.stray_concentration else np.zeros(0)
        self._all_rows = new_rows(table.values, table.noise, log_stray)
        self._trial, self._pair, self._space = new_clusters(d), new_pair(n, d), new_workspace(d)
        self._buffer = new_buffer(d)
        self.clusters.df[0] = prior.most_df
        self.take_rows(min(n, max(_FIRST_ROWS, 40 * d)))

    def take_rows(self, count: int) -> None:
        """Work on the first `count` rows, with a schedule that visits them all and makes no other move."""
        self.rows = RowState._make(array[:count] for array in self._all_rows)
        self.partition = partition_prior(
            self._prior_k, count, self._concentration, self.prior.stray_concentration
        )
        self._loneliness, self._doubt = np.zeros((2, count))
        for name in ("tries", "allocations", "rows"):  # what splits cost on fewer rows is no guide
            self.counters[name] = 0
        noisy = self.rows.noise.any(axis=1) if len(self.rows.noise) else np.zeros(count, bool)
        self.schedule = SweepPlan(
            noisy=np.flatnonzero(noisy).astype(np.int32),
            busy=np.flatnonzero(~noisy).astype(np.int32),
            quiet=np.zeros(0, np.int32),
            picking=np.linspace(0, 1, count + 1),
        )

    def start(self) -> None:
        """One cluster or many, around random rows. Wild rows begin apart, where they can do no harm."""
        values, clusters = self.rows.values, self.clusters
        n, d = values.shape
        most = int(np.flatnonzero(np.isfinite(self.partition.log_v)).max())
        count = min(most, self._first_clusters, max(2, n // (d + 2)))
        size = np.abs(values).max(axis=1)
        tame = np.flatnonzero(size <= max(_WILD, np.median(size)))
        seeds = self.rng.choice(tame, min(count, len(tame)), replace=False)
        distances = [np.square(values - values[seed]).sum(axis=1) for seed in seeds]
        while (
            len(distances) < min(most, count + _MOST_WILD)
            and (far := np.min(distances, axis=0)).max() > d * _WILD**2
        ):
            distances.append(np.square(values - values[far.argmax()]).sum(axis=1))
        used, self.rows.label[:] = np.unique(np.argmin(distances, axis=0), return_inverse=True)
        clusters.occupied[0] = len(used)
        clusters.pooling[0] = min(self.prior.most_pooling, self.prior.least_pooling + self.prior.block)
        clusters.shape[:] = np.linalg.inv(self.prior.shape_rate) * self.prior.shape_df / 2
        clusters.whitener[: len(used)] = np.eye(d)

    def _forget_parameters(self) -> None:
        """Make them so improbable that the next draw replaces them.

        A draw is otherwise refused while a mean lags behind a wild row, where the prior is far higher.
        """
        self.clusters.mean[:] = 1e150

    def warm_up(self) -> Iterator[None]:
        yield from self.search()
        n = len(self.rows.label)
        if n <= _SEARCH_ROWS and self.schedule.passes > 1 and self.prior.most_df == np.inf:
            yield from self._anneal()
        for sweeps in _TUNING_SWEEPS:
            yield from self._sweep(sweeps if n <= _SEARCH_ROWS else max(sweeps // 5, 10))
            self._rest_quiet_rows(np.maximum(self._doubt, self.rows.doubt))
            self._revise(1 / 4)
            if self.schedule.recalled == 0:  # no split is in doubt, so there are none to store
                break

    def search(self) -> Iterator[None]:
        """Find the clusters in a few rows, then take in more rows by stages."""
        n = len(self._all_rows.label)
        self.start()
        for _ in range(_OPENINGS):
            if self._large_clusters() > 1:
                break
            yield from self._break_open()
            yield from self._explore(2)
        rounds = 10
        while True:
            count = len(self.rows.label)
            yield from self._explore(rounds)
            if count <= _SEARCH_ROWS:
                yield from self._swap_clusters()
            if count == n:
                break
            self.take_rows(n if 1.5 * _GROWTH * count > n else _GROWTH * count)
            rounds = 4

    def _rest_quiet_rows(self, doubt: Array) -> None:
        if self.prior.most_df == np.inf:  # latent weights change in every pass
            self.schedule = tuning.with_quiet_rows(self.schedule, doubt)

    def _break_open(self) -> Iterator[None]:
        """The first splits of one cluster are the hardest. Let them through, and let them settle."""
        self.clusters.pooling[0] = self.prior.most_pooling
        yield from self._sweep(2)
        self._revise(1)
        self.schedule = self.schedule._replace(
            splits=1.0, recalled=0.0, log_bonus=min(2.5 * len(self.clusters.shape), 4 * _LOG_BONUS)
        )
        yield from self._sweep(20)
        self.schedule = self.schedule._replace(
            splits=0.0, recalled=0.0, log_bonus=0.0, poolings=3 * self.schedule.poolings
        )
        yield from self._sweep(20)

    def _explore(self, rounds: int) -> Iterator[None]:
        """Run with many splits and merges until the number of large clusters has rested for `rounds`."""
        sweeps = int(np.clip(40_000 // len(self.rows.label), 2, 20))
        yield from self._sweep(2)
        done = rested = 0
        while rested < rounds and done < 5 * rounds:
            t, large = int(self.clusters.occupied[0]), self._large_clusters()
            self._revise(1 / min(done + 1, 4))
            self.schedule = self.schedule._replace(
                splits=(t + 1) * max(0.5, t / 4 / sweeps), births=4.0, eager=True
            )
            yield from self._sweep(sweeps)
            done += 1
            rested = rested + 1 if self._large_clusters() == large else rested // 2
        self._revise(1 / 4)
        self.schedule = self.schedule._replace(eager=False)
        self._rest_quiet_rows(self._doubt)
        self._revise(0)

    def _anneal(self) -> Iterator[None]:
        """Accept splits and merges too readily, then less and less so.

        Among overlapping clusters either looks bad until the neighbours have made room, which traps a chain.
        """
        large = self._large_clusters()
        for log_bonus in np.linspace(_LOG_BONUS, 0, 16):
            self._revise(1 / 4)
            self.schedule = self.schedule._replace(log_bonus=log_bonus)
            yield from self._sweep(40)
            if log_bonus == _LOG_BONUS and self._large_clusters() == large:
                break
        self.schedule = self.schedule._replace(log_bonus=0.0)

    def _swap_clusters(self) -> Iterator[None]:
        """At the prior's limit on k no split can start, so force merges, and keep those that lead uphill."""
        clusters, label, t = self.clusters, self.rows.label, int(self.clusters.occupied[0])
        if t == 1 or np.isfinite(self.partition.log_v[t + 1]):
            return
        schedule, self.schedule = self.schedule, self.schedule._replace(splits=2.0 * t, turns=1, passes=2)
        held: list[NDArray[Any]] = [
            label,
            self.rows.latent,
            self.rows.values if len(self.rows.noise) else np.zeros(0),
            *clusters,
        ]
        best, failures = self.run(6, 1).log_likelihood.mean(), 0
        while clusters.occupied[0] == t and failures < (30 if len(label) <= 2 * _FIRST_ROWS else 6):
            before = [array.copy() for array in held]
            gone = self.rng.integers(t)
            distance = np.square(
                (clusters.centre[:t] - clusters.centre[gone]) @ clusters.whitener[gone].T
            ).sum(axis=1)
            distance[gone] = np.inf
            label[label == gone] = np.argmin(distance * self.rng.uniform(1, 5, t))
            label[label == t - 1] = gone
            clusters.mean[gone], clusters.whitener[gone] = clusters.mean[t - 1], clusters.whitener[t - 1]
            clusters.occupied[0], self.counters["recount_in"] = t - 1, 0
            yield from self._sweep(6)
            reached = self.run(6, 1).log_likelihood.mean()
            failures = (
                0 if reached > best + clusters.shape.size + 5 and clusters.occupied[0] == t else failures + 1
            )
            if reached > best and clusters.occupied[0] == t:
                best = reached
            else:
                for array, saved in zip(held, before, strict=True):
                    array[:] = saved
        self.schedule = schedule

    def _large_clusters(self) -> int:
        label = self.rows.label
        return int(np.sum(np.bincount(label[label >= 0]) > _LARGE_SHARE * len(label)))

    def _sweep(self, sweeps: int) -> Iterator[None]:
        """Warm up without keeping draws, in calls that lengthen until they take a while."""
        step = 1
        while sweeps > 0:
            before = self.work
            self._forget_parameters()
            self.run(1, min(step, sweeps))
            sweeps -= step
            step *= 4 if self.work - before < 0.02 else 1
            yield

    def _revise(self, rate: float) -> None:
        """Move the running figures of each row towards their present values, and schedule from them."""
        self._loneliness += rate * (
            tuning.loneliness(self.prior, self.partition, self.clusters, self.rows) - self._loneliness
        )
        self._doubt += rate * (self.rows.doubt - self._doubt)
        schedule = self.schedule._replace(picking=tuning.picking(self._loneliness, self._doubt))
        self.schedule = tuning.with_shares(
            schedule, self.prior, self.clusters, self._doubt, self.counters[0], review(self.stored)
        )

    def advance(self, draws: int, thin: int) -> Block:
        record = self.run(draws, thin)
        each_draw = {name: getattr(record, name) for name in ("k", "occupied", "log_likelihood", "pooling")}
        return each_draw | padded_components(record)

    def run(self, draws: int, thin: int, keep_rows: bool = False) -> Record:
        """Make `draws * thin` sweeps. With `keep_rows` each draw has its labels and true values."""
        (n, d), before = self.rows.values.shape, self.counters.copy()
        room = draws * MAX_COMPONENTS  # memory that is never written costs nothing
        whole, real = np.empty((2, draws), np.int64), np.empty((3, draws))
        components = [*np.empty((2, room)), np.empty((room, d)), np.empty((room, d, d))]
        rows = (
            np.empty((draws, n * keep_rows), np.int8),
            np.empty((draws, len(self.rows.noise) * keep_rows, d)),
        )
        record = Record._make([*whole, *real, *components, *rows])
        run_sweeps(
            self.rng, self.prior, self.partition, self.schedule, self.clusters, self._trial, self.rows,
            self._pair, self.stored, self._buffer, self._space, self.counters, record, thin,
        )  # fmt: skip
        clusters, tries, allocations, handled = (
            self.counters[0][name] - before[0][name]
            for name in ("cluster_sweeps", "tries", "allocations", "rows")
        )
        t = clusters / (draws * thin)
        self.work += draws * thin * tuning.sweep_cost(self.schedule, self.prior, t)
        for kind in range(2):
            self.work += tuning.split_cost(
                tries[kind], allocations[kind], handled[kind], kind, self.prior, n, t
            )
        return record


def padded_components(record: Record) -> Block:
    """The components' figures as draws x components x ..., with NaN past each draw's k."""
    present, block = np.arange(record.k.max()) < record.k[:, np.newaxis], {}
    for name in ("size", "weight", "mean", "covariance"):
        listed = getattr(record, name)
        block[name] = np.full(present.shape + listed.shape[1:], np.nan)
        block[name][present] = listed[: present.sum()]
    return block
