"""One chain of the allocation sampler, as the driver sees it."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from unmix.data.problem import Problem
from unmix.families.interface import Link
from unmix.families.normal import Normal
from unmix.numerics.arrays import Array
from unmix.numerics.memory import address_of
from unmix.priors.on_k import KPrior
from unmix.priors.one_column import Prior
from unmix.priors.partitions import pack_process, partition_prior
from unmix.samplers.allocation.base_measure import pack_base
from unmix.samplers.allocation.records import CANDIDATES, SLOTS, AllocationRecord
from unmix.samplers.allocation.sweep import run_sweeps
from unmix.samplers.diagnostics import Diagnostics
from unmix.samplers.driver import Block, Run, run_chains
from unmix.samplers.marginal.draws import block_of
from unmix.samplers.marginal.starts import first_state
from unmix.samplers.scoring.grid import DENSITY, SIDE, UPPER, WIDTH, X
from unmix.samplers.scoring.likelihood import ScorerBuffers, ScorerRecord

WATCHED = ("k", "occupied", "log_likelihood", "balance", "mean_location", "mean_spread")
_WORK_CAP = 12.0
_WARM_UP_SWEEPS = 200


class AllocationChain:
    def __init__(self, problem: Problem, prior: Prior, many: bool, rng: np.random.Generator) -> None:
        self.record = chain = np.zeros((), AllocationRecord.dtype)
        self._rng, kernel = rng, problem.kernel
        self._take_rows(problem)
        n = len(self.labels)
        scorer = np.zeros((), ScorerRecord.dtype)
        ScorerBuffers(scorer, problem.sketch.fork(), kernel, problem.floor)
        chain["kernel"], chain["scales"] = scorer["kernel"], (1.0, n, problem.outline.side)
        pack_base(prior, chain["base"])
        log_v, offset, self._k_given_t = partition_prior(prior.k, n, prior.weight_concentration)
        chain["log_v"], chain["offset"] = log_v, offset
        t = np.flatnonzero(np.isfinite(log_v))
        chain["opening"][0] = 1.0
        log_odds = log_v[t + 1] - log_v[t] + math.lgamma(1 + offset)
        chain["opening"][t] = np.exp(np.minimum(log_odds, 300)) / CANDIDATES
        if prior.k.is_dirichlet_process:
            pack_process(chain["base"]["prior"], prior.k, n)
        chain["has_sums"] = type(kernel).log_density is Normal.log_density and chain["rows"]["exact"] == n
        chain["scans"], chain["splits"], chain["walks"] = 1, 3, 2 if chain["has_sums"] else 1
        any_size = replace(prior, k=KPrior("uniform", (t.max(),)))
        _, locations, log_spreads = first_state(any_size, problem, many, rng)
        self.set_state(_nearest(problem, self._table, locations), locations, log_spreads)

    def _take_rows(self, problem: Problem) -> None:
        """Lay the rows out one by one, exact values first."""
        columns = [
            np.repeat(
                np.broadcast_arrays(stratum.x, stratum.side, stratum.width),
                np.broadcast_to(stratum.count, stratum.x.shape).astype(np.intp),
                axis=1,
            )
            for stratum in problem.sketch.strata
        ]
        x, side, width = np.concatenate(columns, axis=1)
        chain, n = self.record, len(x)
        self._table, self._members = np.zeros((DENSITY + SLOTS, n)), np.zeros((DENSITY + 3, n))
        self._table[[X, SIDE, WIDTH, UPPER]] = x, side, width, x + np.where(np.isfinite(width), width, 0)
        self.labels, self._member_rows = np.zeros(n, np.int64), np.zeros(n + 1, np.int64)
        rows = chain["rows"]
        rows["table"], rows["size"], rows["exact"] = address_of(self._table), n, np.sum(width == 0)
        chain["members"]["table"] = address_of(self._members)
        chain["labels"], chain["member_rows"] = address_of(self.labels), address_of(self._member_rows)

    def set_state(self, labels: NDArray[np.intp], locations: Array, log_spreads: Array) -> None:
        """`labels` index the other two. Components without a row are left out."""
        chain, state = self.record, self.record["now"]
        used, self.labels[:] = np.unique(labels, return_inverse=True)
        t = state["k"] = len(used)
        state["location"][:t], state["log_spread"][:t] = locations[used], log_spreads[used]
        state["slot"][:t], state["shared_log_spread"] = np.arange(t), log_spreads[0]
        chain["size"] = np.bincount(self.labels, minlength=SLOTS)
        chain["free"][: SLOTS - t], chain["free_count"] = np.arange(t, SLOTS)[::-1], SLOTS - t

    @property
    def work(self) -> float:
        return float(self.record["work"]) * 1e-9

    def warm_up(self) -> Iterator[None]:
        for _ in range(_WARM_UP_SWEEPS // 10):
            self.advance(1, 10)
            yield

    def advance(self, draws: int, thin: int) -> Block:
        return block_of(draws, partial(run_sweeps, address_of(self.record), self._rng, thin, self._k_given_t))


def _nearest(problem: Problem, table: Array, locations: Array) -> NDArray[np.intp]:
    """For each row, the component whose centre is closest."""
    x, side, centres = table[X], table[SIDE], locations
    if problem.kernel.link != Link.SHIFT:
        x, odds = x / np.maximum(side, 1e-300), np.exp(locations)
        centres = odds / (1 + odds) if problem.kernel.link == Link.LOG_ODDS else odds
    return np.abs(x[:, np.newaxis] - centres).argmin(axis=1)


def sample_allocations(problem: Problem, prior: Prior, run: Run) -> tuple[Block, Diagnostics]:
    """Draws on the standard scale, from chains that start by turns with one cluster and with many."""
    watched = [
        name
        for name in WATCHED  # a constant that carries rounding error would never seem to converge
        if not (name == "mean_spread" and isinstance(prior.spreads, float))
        and not (name == "mean_location" and prior.location is not None)
    ]
    return run_chains(
        lambda index, rng: AllocationChain(problem, prior, index % 2 == 1, rng), watched, run, _WORK_CAP
    )
