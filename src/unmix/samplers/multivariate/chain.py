"""One chain of the allocation sampler: its start, its warm-up and its draws."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.special import chdtri

from unmix.data.table import StandardTable
from unmix.numerics.arrays import Array
from unmix.numerics.multinormal import MISSING
from unmix.priors.multinormal import KnownComponents, NormalWishartPrior, log_stray_density, whiteners
from unmix.priors.on_k import MAX_COMPONENTS, KPrior
from unmix.priors.partitions import partition_prior
from unmix.samplers.driver import Block
from unmix.samplers.multivariate import tuning
from unmix.samplers.multivariate.moments import new_buffer
from unmix.samplers.multivariate.sequential_allocation import new_pair
from unmix.samplers.multivariate.state import STRAY, UNPLACED, RowState, new_buffers, new_clusters, new_rows
from unmix.samplers.multivariate.stored_splits import new_stored_splits, review
from unmix.samplers.multivariate.sweep import COUNTERS, Record, SweepPlan, run_sweeps
from unmix.samplers.multivariate.truncation import HiddenRows

_FIRST_ROWS, _GROWTH = 1000, 4  # the warm-up takes in this many rows, and then that many times more
_FIRST_ROWS_PER_COLUMN = 40
FIRST_CLUSTERS = (1, 12)
"""How many clusters the chains start with, by turns."""
_LEAST_FIRST_ROWS = 25  # in a first cluster, however many the columns
_LLOYD_STEPS = 5
WIDE = 15  # columns, past which a split costs far more than a pass over the rows
_MOST_WILD = 20  # rows that start apart
_OPENINGS, _OPENING_SWEEPS = 5, 20  # tries at breaking up a single cluster, and the length of each stage
_FIRST_ROUNDS, _LATER_ROUNDS = 10, 4  # of a search without news, on the first rows and on more
_FIT_DRAWS = 6  # whose mean log-likelihood says how well a state fits
_LONELIEST = 20  # rows
_LARGE_SHARE = 0.005
_NEIGHBOUR = 8  # the distance to which says how sparse the rows are
_OUTSIDE_KNOWN = 0.1  # of a known component's rows, which start elsewhere
_WILD = 50.0  # sds from the centre
_TUNING_SWEEPS = (20, 130)  # before each of the last revisions of the schedule
_SEARCH_SHARE = 0.4  # of the most work
_LEAST_SWEEPS = 2000  # whose passes must fit within the most work, if there are several in each
_SEARCH_ROWS = 25_000  # past which the costlier searches are left out
_LOG_BONUS = 10.0  # added to the log acceptance ratio of splits and merges, when annealing begins
_ANNEALING_STEPS, _ANNEALING_SWEEPS = 16, 40
_MEMORY = 4  # revisions, over which the rows' running figures are averaged
_ROUND_SWEEPS, _ROUND_VISITS = (2, 20), 40_000  # of a round of a search: its sweeps, and rows x sweeps
_FAILED_MERGES, _FAILED_MERGES_IF_LONG = 30, 6  # in a row, that end the forced merges
_STEP_WORK = 0.02  # nominal seconds between yields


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

    The schedule and the stored splits are fixed by the end of the warm-up. It and the sweeps are kept short
    enough for a first round of draws to fit within `most_work` nominal seconds.
    """

    def __init__(
        self,
        table: StandardTable,
        prior: NormalWishartPrior,
        prior_k: KPrior,
        concentration: float,
        first_clusters: int,
        rng: Generator,
        known: KnownComponents | None = None,
        most_work: float = np.inf,
    ) -> None:
        n, d = table.values.shape
        self.work, self._most_work = 0.0, most_work
        self.prior = prior
        self.clusters, self.stored = new_clusters(d), new_stored_splits(d)
        self.counters = np.zeros(1, COUNTERS)
        self._prior_k, self._concentration, self.rng = prior_k, concentration, rng
        self._first_clusters = first_clusters
        self._table, room = table, n * prior.most_per_seen if table.box else n
        log_stray = np.zeros(0)
        if prior.stray_concentration:
            log_stray = log_stray_density(table.values, table.noise, table.box)
        self._all_rows = new_rows(table.values, table.noise, log_stray, room)
        self._trial, self._pair = new_clusters(d), new_pair(room, d)
        self._space = new_buffers(d, self._all_rows.noise.shape[1])
        corners, spare = (np.array(table.box[:2]), room - n + 1) if table.box else (np.zeros((0, d)), 0)
        self._hidden = HiddenRows(corners, np.zeros((spare, d)), np.zeros(spare, np.int32))
        self.clusters.whitener[: prior.known] = np.eye(d)
        if known:
            self.clusters.mean[: prior.known] = known.mean
            self.clusters.whitener[: prior.fixed] = whiteners(known.covariance)
        self._buffer = new_buffer(d)
        self.clusters.df[0] = prior.most_df
        self.rows = RowState._make(array[:0] for array in self._all_rows)
        self.take_rows(min(n, max(_FIRST_ROWS, _FIRST_ROWS_PER_COLUMN * d)))

    def take_rows(self, count: int) -> None:
        """Work on the first `count` rows, with a schedule that visits them all and makes no other move."""
        taken, every = len(self.rows.label), self._all_rows
        self.rows = self.with_hidden = RowState._make(array[:count] for array in every)
        if self._table.box:  # hidden rows have borrowed the places of those that were not yet taken
            every.values[taken:count], every.label[taken:] = every.observed[taken:count], UNPLACED
            every.latent[taken:], self.counters["recount_in"] = 1.0, 0
            longer = ("values", "label", "latent", "distance")
            room = count * self.prior.most_per_seen
            self.with_hidden = self.rows._replace(**{name: getattr(every, name)[:room] for name in longer})
        self.partition = partition_prior(
            self._prior_k, count, self._concentration, self.prior.stray_concentration, self.prior.known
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
            neighbours=np.zeros((0, 0), np.int32),
        )

    def end_search(self) -> None:
        """Make the chain fit to draw from, wherever its warm-up was cut short."""
        if len(self.rows.label) < len(self._table.values):
            self.take_rows(len(self._table.values))
        self.schedule = self.schedule._replace(log_bonus=0.0, eager=False)

    def start(self) -> None:
        """Rows begin in a known component or in the background if they could be its, and else in clusters."""
        values, clusters, known, label = self.rows.values, self.clusters, self.prior.known, self.rows.label
        most, d = int(np.flatnonzero(np.isfinite(self.partition.log_v)).max()) - known, values.shape[1]
        is_free = np.ones(len(values), bool)
        if known:
            steps = (values - clusters.mean[:known, np.newaxis]) @ clusters.whitener[:known].swapaxes(1, 2)
            squares = np.square(steps).sum(axis=2)
            label[:], is_free = squares.argmin(axis=0), squares.min(axis=0) > chdtri(d, _OUTSIDE_KNOWN)
        if self._table.box and self._table.box.is_flat:
            is_sparse = _is_sparse(values)
            label[is_sparse], is_free = STRAY, is_free & ~is_sparse
        clusters.occupied[0] = known
        if most and is_free.any():
            label[is_free] = known + self._seeded(values[is_free], most)
            clusters.occupied[0] = label.max() + 1
        clusters.whitener[known : clusters.occupied[0]] = np.eye(d)
        clusters.pooling[0] = min(self.prior.most_pooling, self.prior.least_pooling + self.prior.block)
        clusters.shape[:] = np.linalg.inv(self.prior.shape_rate) * self.prior.shape_df / 2

    def _seeded(self, values: Array, most: int) -> NDArray[np.intp]:
        """One cluster or many, around random rows. Wild rows begin apart, where they can do no harm."""
        n, d = values.shape
        count = min(most, self._first_clusters, max(2, n // min(d + 2, _LEAST_FIRST_ROWS)))
        size = np.abs(values).max(axis=1)
        tame = np.flatnonzero(size <= max(_WILD, np.median(size)))
        seeds = self.rng.choice(tame, min(count, len(tame)), replace=False)
        centres = values[seeds]
        # In many columns a covariance soon fits any rows, so they must begin in the right cluster.
        for _ in range(_LLOYD_STEPS * (d > WIDE)):
            nearest = (np.square(centres).sum(axis=1) - 2 * values[tame] @ centres.T).argmin(axis=1)
            centres = np.array([values[tame[nearest == j]].mean(axis=0) for j in np.unique(nearest)])
        distances = [np.square(values - centre).sum(axis=1) for centre in centres]
        while (
            len(distances) < min(most, count + _MOST_WILD)
            and (far := np.min(distances, axis=0)).max() > d * _WILD**2
        ):
            distances.append(np.square(values - values[far.argmax()]).sum(axis=1))
        return np.unique(np.argmin(distances, axis=0), return_inverse=True)[1]

    def _forget_parameters(self) -> None:
        """Make them so improbable that the next draw replaces them.

        A draw is otherwise refused while a mean lags behind a wild row, where the prior is far higher.
        """
        self.clusters.mean[self.prior.known :] = 1e150

    def warm_up(self) -> Iterator[None]:
        for _ in itertools.chain(self.search(), self._anneal()):
            yield
            if self.work > _SEARCH_SHARE * self._most_work:
                self.end_search()
                break
        n = len(self.rows.label)
        is_costly = n > _SEARCH_ROWS or len(self.clusters.shape) > 3 * WIDE
        for sweeps in _TUNING_SWEEPS:
            yield from self._sweep(max(sweeps // 5, 10) if is_costly else sweeps)
            self._rest_quiet_rows(np.maximum(self._doubt, self.rows.doubt))
            if self.prior.stray_concentration and not self._table.box:
                near = tuning.neighbours(self.group_seeds(), self.rows.values, self.clusters.shape)
                self.schedule = self.schedule._replace(neighbours=near)
            self._revise(1 / _MEMORY)
            # If no split is in doubt, there are none to store.
            if self.schedule.recalled == 0 or self.work > _SEARCH_SHARE * self._most_work:
                break

    def search(self) -> Iterator[None]:
        """Find the clusters in a few rows, then take in more rows by stages."""
        n = len(self._table.values)
        self.start()
        for _ in range(_OPENINGS):
            if self._large_clusters() > 1:
                break
            yield from self._break_open()
            yield from self._explore(2)
        rounds = _FIRST_ROUNDS
        while True:
            count = len(self.rows.label)
            yield from self._explore(rounds)
            if count <= _SEARCH_ROWS:
                yield from self._force_merges()
            if count == n:
                break
            self.take_rows(n if 1.5 * _GROWTH * count > n else _GROWTH * count)
            rounds = _LATER_ROUNDS

    def group_seeds(self) -> NDArray[np.intp]:
        """The rows around which a small cluster may be born."""
        return np.argsort(-self._loneliness, kind="stable")[:_LONELIEST]

    def _rest_quiet_rows(self, doubt: Array) -> None:
        if self.prior.most_df == np.inf and not self._table.box:  # else every pass recounts all the rows
            self.schedule = tuning.with_quiet_rows(self.schedule, doubt)

    def _break_open(self) -> Iterator[None]:
        """The first splits of one cluster are the hardest. Let them through, and let them settle."""
        self.clusters.pooling[0] = self.prior.most_pooling
        yield from self._sweep(2)
        self._revise(1)
        self.schedule = self.schedule._replace(
            splits=1.0, recalled=0.0, log_bonus=min(2.5 * len(self.clusters.shape), 4 * _LOG_BONUS)
        )
        yield from self._sweep(_OPENING_SWEEPS)
        self.schedule = self.schedule._replace(
            splits=0.0, recalled=0.0, log_bonus=0.0, poolings=3 * self.schedule.poolings
        )
        yield from self._sweep(_OPENING_SWEEPS)

    def _explore(self, rounds: int) -> Iterator[None]:
        """Run with many splits and merges until the number of large clusters has rested for `rounds`."""
        n, d = self.rows.values.shape
        sweeps = int(np.clip(min(_ROUND_VISITS // n, max(_ROUND_SWEEPS) * WIDE // d), *_ROUND_SWEEPS))
        yield from self._sweep(2)
        done = rested = 0
        while rested < rounds and done < 5 * rounds:
            t, large = int(self.clusters.occupied[0]), self._large_clusters()
            self._revise(1 / min(done + 1, _MEMORY))
            self.schedule = self.schedule._replace(
                splits=(t + 1) * max(0.5, t / 4 / sweeps), births=4.0, eager=True
            )
            yield from self._sweep(sweeps)
            done += 1
            rested = rested + 1 if self._large_clusters() == large else rested // 2
        self._revise(1 / _MEMORY)
        self.schedule = self.schedule._replace(eager=False)
        self._rest_quiet_rows(self._doubt)
        self._revise(0)

    def _anneal(self) -> Iterator[None]:
        """Accept splits and merges too readily, then less and less so.

        Among overlapping clusters either looks bad until the neighbours have made room, which traps a chain.
        """
        if len(self.rows.label) > _SEARCH_ROWS or self.schedule.passes == 1 or self.prior.most_df < np.inf:
            return
        large = self._large_clusters()
        for log_bonus in np.linspace(_LOG_BONUS, 0, _ANNEALING_STEPS):
            self._revise(1 / _MEMORY)
            self.schedule = self.schedule._replace(log_bonus=log_bonus)
            yield from self._sweep(_ANNEALING_SWEEPS)
            if log_bonus == _LOG_BONUS and self._large_clusters() == large:
                break
        self.schedule = self.schedule._replace(log_bonus=0.0)

    def _force_merges(self) -> Iterator[None]:
        """At the prior's limit on k no split can start, so force merges, and keep those that lead uphill."""
        clusters, label, t = self.clusters, self.with_hidden.label, int(self.clusters.occupied[0])
        if t <= max(self.prior.known, 1) or np.isfinite(self.partition.log_v[t + 1]):
            return
        schedule, self.schedule = self.schedule, self.schedule._replace(splits=2.0 * t, turns=1, passes=2)
        best, failures = self._fit(), 0
        most = _FAILED_MERGES if len(self.rows.label) <= 2 * _FIRST_ROWS else _FAILED_MERGES_IF_LONG
        while clusters.occupied[0] == t and failures < most:
            restore = self._saved()
            gone = self.rng.integers(self.prior.known, t)
            distance = np.square(
                (clusters.centre[:t] - clusters.centre[gone]) @ clusters.whitener[gone].T
            ).sum(axis=1)
            distance[gone] = np.inf
            label[label == gone] = np.argmin(distance * self.rng.uniform(1, 5, t))
            label[label == t - 1] = gone
            clusters.mean[gone], clusters.whitener[gone] = clusters.mean[t - 1], clusters.whitener[t - 1]
            clusters.occupied[0], self.counters["recount_in"] = t - 1, 0
            yield from self._sweep(6)
            reached = self._fit()
            failures = (
                0 if reached > best + clusters.shape.size + 5 and clusters.occupied[0] == t else failures + 1
            )
            if reached > best and clusters.occupied[0] == t:
                best = reached
            else:
                restore()
        self.schedule = schedule

    def restart(self, first_clusters: int) -> Iterator[None]:
        """Search afresh from so many clusters, and keep whichever end fits the rows better."""
        best, restore, self._first_clusters = self._fit(), self._saved(), first_clusters
        self.take_rows(len(self.rows.label))
        self.start()
        self.counters["recount_in"] = 0
        yield from self._explore(_FIRST_ROUNDS)
        if self._fit() < best:
            restore()
            yield from self._explore(1)

    def _fit(self) -> float:
        return float(self.run(_FIT_DRAWS, 1).log_likelihood.mean())

    def _saved(self) -> Callable[[], None]:
        """A function that takes the chain back to its present state."""
        rows = self.with_hidden
        drawn = [rows.values] if len(rows.noise) or self._table.box else []
        held: list[NDArray[Any]] = [rows.label, rows.latent, *drawn, *self.clusters]
        copies = [(array, array.copy()) for array in held]

        def restore() -> None:
            for array, saved in copies:
                array[:] = saved

        return restore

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
            step *= 4 if self.work - before < _STEP_WORK else 1
            yield

    def _revise(self, rate: float) -> None:
        """Move the running figures of each row towards their present values, and schedule from them."""
        self._loneliness += rate * (
            tuning.loneliness(self.prior, self.partition, self.clusters, self.rows) - self._loneliness
        )
        self._doubt += rate * (self.rows.doubt - self._doubt)
        schedule = self.schedule._replace(picking=tuning.picking(self._loneliness, self._doubt))
        self.schedule = tuning.with_shares(
            schedule,
            self.prior,
            self.clusters,
            self._doubt,
            self.counters[0],
            review(self.stored),
            self._most_work / _LEAST_SWEEPS,
        )

    def advance(self, draws: int, thin: int) -> Block:
        self.end_search()
        record = self.run(draws, thin)
        block = {name: getattr(record, name) for name in ("k", "pooling")} | padded_components(record)
        block |= {"occupied": (block["size"] > 0).sum(axis=1), "log_likelihood": record.log_likelihood}
        if self._table.box:
            seen = self.seen_weights(record, block)
            block["log_likelihood"] = self.truncated_likelihood(record, block, seen)
            if self._table.box.is_flat:
                block["background"] = record.strays / (record.strays + seen.sum(axis=1))
                block["weight"] /= np.nansum(block["weight"], axis=1, keepdims=True)
        return block

    def seen_weights(self, record: Record, components: Block) -> Array:
        """Draws x components: the part of each one's weight that lies in the box, under typical errors."""
        assert self._table.box
        present, variances = ~np.isnan(components["weight"]), self._table.variances
        typical = np.diag(np.median(np.where(variances < MISSING, variances, 0), axis=0))
        mean, covariance = components["mean"][present], components["covariance"][present] + typical
        seen = np.nan_to_num(components["weight"])
        seen[present] *= self._table.box.probability(mean, covariance, np.repeat(record.df, record.k))
        self.work += tuning.box_cost(self._table.box, len(mean))
        return seen

    def truncated_likelihood(self, record: Record, components: Block, seen: Array) -> Array:
        """The recorded log-likelihood, given that each row was seen."""
        is_cluster = np.arange(seen.shape[1]) < record.occupied[:, np.newaxis]
        inside, whole = (
            record.strays + each.sum(axis=1, where=is_cluster) for each in (seen, components["weight"])
        )
        return record.log_likelihood - len(self.rows.label) * np.log(inside / whole)

    def run(self, draws: int, thin: int, keep_rows: bool = False) -> Record:
        """Make `draws * thin` sweeps. With `keep_rows` each draw has its labels and true values."""
        (n, d), before = self.rows.values.shape, self.counters.copy()
        room = draws * MAX_COMPONENTS  # memory that is never written costs nothing
        whole, real = np.empty((2, draws), np.int64), np.empty((4, draws))
        components = [*np.empty((2, room)), np.empty((room, d)), np.empty((room, d, d))]
        rows = (
            np.empty((draws, n * keep_rows), np.int8),
            np.empty((draws, len(self.rows.noise) * keep_rows, d)),
        )
        record = Record._make([*whole, *real, *components, *rows])
        run_sweeps(
            self.rng, self.prior, self.partition, self.schedule, self.clusters, self._trial, self.with_hidden,
            self._hidden, self._pair, self.stored, self._buffer, self._space, self.counters, record, thin,
        )  # fmt: skip
        clusters, tries, allocations, handled = (
            self.counters[0][name] - before[0][name]
            for name in ("cluster_sweeps", "tries", "allocations", "rows")
        )
        t = clusters / (draws * thin)
        self.work += draws * thin * tuning.sweep_cost(self.schedule, self.prior, t)
        if self._table.box:
            self.work += draws * thin * tuning.hidden_cost(self.schedule, self.clusters)
        for kind in range(2):
            self.work += tuning.split_cost(
                tries[kind], allocations[kind], handled[kind], kind, self.prior, n, t
            )
        return record


def _is_sparse(values: Array) -> NDArray[np.bool_]:
    """The half of the rows whose neighbours are furthest away."""
    lengths = np.square(values).sum(axis=1)
    squares = lengths[:, np.newaxis] + lengths - 2 * values @ values.T
    rank = min(_NEIGHBOUR, len(values) - 1)
    reach = np.partition(squares, rank, axis=1)[:, rank]
    return reach > np.median(reach)


def padded_components(record: Record) -> Block:
    """The components' figures as draws x components x ..., with NaN past each draw's k."""
    present, block = np.arange(record.k.max()) < record.k[:, np.newaxis], {}
    for name in ("size", "weight", "mean", "covariance"):
        listed = getattr(record, name)
        block[name] = np.full(present.shape + listed.shape[1:], np.nan)
        block[name][present] = listed[: present.sum()]
    return block
