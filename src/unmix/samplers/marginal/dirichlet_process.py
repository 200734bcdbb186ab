"""A Dirichlet process on the sketch, so that a sweep costs the same for any number of rows.

Given the t clusters, their shares w of the mass that they hold are Dirichlet(n_1, ..., n_t). With the
labels summed out, the posterior of the clusters and their shares is therefore proportional to

    C^t * prod(1 / w) * prior of their parameters * mixture likelihood * P(no cluster is empty).

All but the last factor is a finite mixture whose weight concentration is 0. The last is replaced by an
unbiased estimate that stays with the state, which leaves the target exact: a pseudo-marginal chain
(Andrieu & Roberts 2009).
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from unmix.data.problem import Problem
from unmix.priors.on_k import KPrior
from unmix.priors.one_column import Prior
from unmix.priors.partitions import pack_process
from unmix.samplers.diagnostics import Diagnostics
from unmix.samplers.driver import Block, Run
from unmix.samplers.marginal.chain import MarginalChain, sample_marginal

_SETTLING_ROUNDS, _SETTLING_SWEEPS = 10, 20


class ProcessChain(MarginalChain):
    """It finds its start as a finite mixture, since a search would favour clusters that hold no row."""

    def __init__(self, problem: Problem, prior: Prior, *others: Any) -> None:
        self._process, self._n = prior.k, problem.n
        finite = KPrior("poisson", prior.k.parameters)
        super().__init__(problem, replace(prior, k=finite), *others)

    def warm_up(self) -> Iterator[object]:
        yield from super().warm_up()
        chain, state = self.record, self.record["now"]
        held = np.flatnonzero(super().advance(1, 1)["size"][0] > 0)
        weights = state["weight"][held]
        self.set_state(weights / weights.sum(), state["location"][held], state["log_spread"][held])
        pack_process(chain["prior"], self._process, self._n)
        self._schedule_moves(allows_gibbs=False)
        for _ in range(_SETTLING_ROUNDS):
            self.advance(1, _SETTLING_SWEEPS)
            yield None

    def advance(self, draws: int, thin: int) -> Block:
        block = super().advance(draws, thin)
        return block | {"occupied": block["k"], "size": np.maximum(block["size"], 1)}


def sample_process(problem: Problem, prior: Prior, run: Run) -> tuple[Block, Diagnostics]:
    return sample_marginal(problem, prior, 1.0, run, ProcessChain)
