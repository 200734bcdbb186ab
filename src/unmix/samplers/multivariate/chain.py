"""One chain of the allocation sampler: its start, its warm-up and its draws."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from unmix.data.table import Table
from unmix.priors.multinormal import ComponentPrior
from unmix.priors.on_k import MAX_COMPONENTS, KPrior
from unmix.priors.partitions import partition_prior
from unmix.samplers.driver import Block
from unmix.samplers.multivariate import kernel, tuning
from unmix.samplers.multivariate.bridge.builder import BridgeBuilder
from unmix.samplers.multivariate.guides import new_guides, review
from unmix.samplers.multivariate.kernel import Plan, Record, run_sweeps
from unmix.samplers.multivariate.ledger import new_ledger
from unmix.samplers.multivariate.splits import new_pair
from unmix.samplers.multivariate.state import Rows, new_clusters, new_rows, new_space

_FIRST_ROWS = 1000
_GROWTH = 4
_MANY = 12
_OPENINGS = 5
_WILD = 50.0
_FIRST_REVIEW = 500
_SEARCH_ROWS = 25_000
_LENIENCY = 10.0
_BRIDGE_SPELL = 0.004  # nominal seconds; shorter spells would spend their time in Python


class ColumnsChain:
    """The rows of `table` must be in random order, because the warm-up takes them in from the front.

    After the warm-up the plan is revised only each time that the run has doubled in length. Every plan
    leaves the posterior unchanged, so these few revisions do too in the long run.
    """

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
        self.clusters, self.guides = new_clusters(d), new_guides(d)
        self.tally = np.zeros(kernel.TALLIES)
        self._prior_k, self._concentration, self._many, self._rng = prior_k, concentration, many, rng
        self._all_rows = new_rows(table.values, table.noise)
        self._trial, self._pair, self._space = new_clusters(d), new_pair(n, d), new_space(d)
        self._ledger = new_ledger(d)
        self._next_review, self.warm_work = np.inf, 0.0
        self.builder: BridgeBuilder | None = None
        self.bridge_seconds = 0.0
        self.take_rows(min(n, max(_FIRST_ROWS, 40 * d)))

    def take_rows(self, count: int) -> None:
        """Work on the first `count` rows, with a plan that visits them all and makes no other move."""
        self.rows = Rows._make(array[:count] for array in self._all_rows)
        self.partition = partition_prior(self._prior_k, count, self._concentration)
        self._loneliness, self._doubt = np.zeros((2, count))
        self.tally[kernel.TRIES : kernel.RECOUNT_IN] = 0  # what splits cost on fewer rows is no guide
        noisy = self.rows.noise.any(axis=1) if len(self.rows.noise) else np.zeros(count, bool)
        self.plan = Plan(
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

    def _forget_parameters(self) -> None:
        """Make them so improbable that the next draw replaces them.

        A draw is otherwise refused while a mean lags behind a wild row, where the prior is far higher.
        """
        self.clusters.mean[:] = 1e150

    def warm_up(self) -> Iterator[None]:
        """Find the clusters in a few rows, then take in more rows by stages."""
        n = len(self._all_rows.label)
        self.start()
        for _ in range(0 if self._many else _OPENINGS):
            yield from self._break_open()
            yield from self._explore(2)
            if self._large_clusters() > 1:
                break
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
        if n <= _SEARCH_ROWS and self.plan.passes > 1:
            yield from self._anneal()
        self.warm_work, self._next_review = self.work, _FIRST_REVIEW
        self.tally[[kernel.SWEEPS, kernel.JUMPS, kernel.RECOUNT_IN]] = 0

    def _break_open(self) -> Iterator[None]:
        """The first splits of one cluster are the hardest. Let them through, and let them settle."""
        self.clusters.pooling[0] = self.prior.most_pooling
        yield from self._sweep(2)
        self._revise(1)
        self.plan = self.plan._replace(
            splits=1.0, guided=0.0, leniency=min(2.5 * len(self.clusters.shape), 4 * _LENIENCY)
        )
        yield from self._sweep(20)
        self.plan = self.plan._replace(splits=0.0, guided=0.0, leniency=0.0, poolings=3 * self.plan.poolings)
        yield from self._sweep(20)

    def _explore(self, rounds: int) -> Iterator[None]:
        """Run with many splits and merges until the number of large clusters has rested for `rounds`."""
        sweeps = int(np.clip(40_000 // len(self.rows.label), 2, 20))
        yield from self._sweep(2)
        done = rested = 0
        while rested < rounds and done < 5 * rounds:
            t, large = int(self.clusters.occupied[0]), self._large_clusters()
            self._revise(1 / min(done + 1, 4))
            self.plan = self.plan._replace(splits=(t + 1) * max(0.5, t / 4 / sweeps), births=4.0, eager=True)
            yield from self._sweep(sweeps)
            done += 1
            rested = rested + 1 if self._large_clusters() == large else rested // 2
        self._revise(1 / 4)
        self.plan = tuning.with_quiet_rows(self.plan._replace(eager=False), self._doubt)
        self._revise(0)

    def _anneal(self) -> Iterator[None]:
        """Accept splits and merges too readily, then less and less so.

        Among overlapping clusters either looks bad until the neighbours have made room, which traps a chain.
        """
        large = self._large_clusters()
        for leniency in np.linspace(_LENIENCY, 0, 16):
            self._revise(1 / 4)
            self.plan = self.plan._replace(leniency=leniency)
            yield from self._sweep(40)
            if leniency == _LENIENCY and self._large_clusters() == large:
                break
        self.plan = self.plan._replace(leniency=0.0)

    def _swap_clusters(self) -> Iterator[None]:
        """At the prior's limit on k no split can start, so force merges, and keep those that lead uphill."""
        clusters, label, t = self.clusters, self.rows.label, int(self.clusters.occupied[0])
        if t == 1 or np.isfinite(self.partition.log_v[t + 1]):
            return
        plan, self.plan = self.plan, self.plan._replace(splits=2.0 * t, turns=1, passes=2)
        held: list[NDArray[Any]] = [
            label,
            self.rows.values if len(self.rows.noise) else np.zeros(0),
            *clusters,
        ]
        best, failures = self._run(6, 1).log_likelihood.mean(), 0
        while clusters.occupied[0] == t and failures < (30 if len(label) <= 2 * _FIRST_ROWS else 6):
            before = [array.copy() for array in held]
            gone = self._rng.integers(t)
            distance = np.square(
                (clusters.centre[:t] - clusters.centre[gone]) @ clusters.whitener[gone].T
            ).sum(axis=1)
            distance[gone] = np.inf
            label[label == gone] = np.argmin(distance * self._rng.uniform(1, 5, t))
            label[label == t - 1] = gone
            clusters.mean[gone], clusters.whitener[gone] = clusters.mean[t - 1], clusters.whitener[t - 1]
            clusters.occupied[0], self.tally[kernel.RECOUNT_IN] = t - 1, 0
            yield from self._sweep(6)
            reached = self._run(6, 1).log_likelihood.mean()
            failures = (
                0 if reached > best + clusters.shape.size + 5 and clusters.occupied[0] == t else failures + 1
            )
            if reached > best and clusters.occupied[0] == t:
                best = reached
            else:
                for array, saved in zip(held, before, strict=True):
                    array[:] = saved
        self.plan = plan

    def _large_clusters(self) -> int:
        return int(np.sum(self.clusters.size[: self.clusters.occupied[0]] > len(self.rows.label) / 200))

    def _sweep(self, sweeps: int) -> Iterator[None]:
        """Warm up without keeping draws, in calls that lengthen until they take a while."""
        step = 1
        while sweeps > 0:
            before = self.work
            self._forget_parameters()
            self._run(1, min(step, sweeps))
            sweeps -= step
            step *= 4 if self.work - before < 0.02 else 1
            yield

    def _revise(self, rate: float) -> None:
        """Move the running figures of each row towards their present values, and plan from them."""
        self._loneliness += rate * (
            tuning.loneliness(self.prior, self.partition, self.clusters, self.rows) - self._loneliness
        )
        self._doubt += rate * (self.rows.doubt - self._doubt)
        plan = self.plan._replace(picking=tuning.picking(self._loneliness, self._doubt))
        self.plan = tuning.with_shares(
            plan, self.prior, self.clusters, self._doubt, self.tally, review(self.guides)
        )

    def advance(self, draws: int, thin: int) -> Block:
        if self.tally[kernel.SWEEPS] >= self._next_review:
            self._next_review = 2 * self.tally[kernel.SWEEPS]
            self.plan = tuning.with_quiet_rows(self.plan, np.maximum(self._doubt, self.rows.doubt))
            self._revise(1 / 4)
        builder = self.builder if self.bridge_seconds else None
        record = self._run_with_bridges(builder, draws, thin) if builder else self._run(draws, thin)
        block = record._asdict()
        present = np.arange(record.k.max()) < record.k[:, np.newaxis]
        for name in ("size", "weight", "mean", "covariance"):
            padded = np.full(present.shape + block[name].shape[1:], np.nan)
            padded[present] = block[name][: present.sum()]
            block[name] = padded
        return block

    def start_bridges(self) -> BridgeBuilder:
        """From now on each sweep comes with `bridge_seconds` of them."""
        self.builder = BridgeBuilder(
            self._rng, self.prior, self.partition, self.clusters, self.rows, self._space
        )
        return self.builder

    def _run_with_bridges(self, builder: BridgeBuilder, draws: int, thin: int) -> Record:
        records, most = [], math.ceil(_BRIDGE_SPELL / self.bridge_seconds)
        for _ in range(draws):
            for done in range(0, thin, most):
                sweeps, before = min(most, thin - done), builder.work
                builder.run(sweeps * self.bridge_seconds)
                self.work, self.tally[kernel.RECOUNT_IN] = self.work + builder.work - before, 0
                record = self._run(1, sweeps)
            records.append([values[: record.k[0]].copy() for values in record])
        return Record._make(map(np.concatenate, zip(*records, strict=True)))

    def _run(self, draws: int, thin: int) -> Record:
        (n, d), before = self.rows.values.shape, self.tally.copy()
        room = draws * MAX_COMPONENTS  # memory that is never written costs nothing
        whole, real = np.empty((2, draws), np.int64), np.empty((2, draws))
        record = Record._make(
            [*whole, *real, *np.empty((2, room)), np.empty((room, d)), np.empty((room, d, d))]
        )
        run_sweeps(
            self._rng, self.prior, self.partition, self.plan, self.clusters, self._trial, self.rows,
            self._pair, self.guides, self._ledger, self._space, self.tally, record, thin,
        )  # fmt: skip
        spent = self.tally - before
        t = spent[kernel.CLUSTER_SWEEPS] / (draws * thin)
        self.work += draws * thin * tuning.sweep_cost(self.plan, self.prior, t)
        self.work += sum(tuning.split_cost(spent, guided, self.prior, n, t) for guided in (False, True))
        return record
