"""One chain, as the driver sees it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from unmix.samplers.diagnostics import INTERRUPTED, Diagnostics
from unmix.samplers.driver import Block, Run, is_one_of_many, run_chains
from unmix.samplers.reversible_jump.adaptation import Approximation, adapted, packed, readapted
from unmix.samplers.reversible_jump.modes import Mode, set_state
from unmix.samplers.reversible_jump.search import Search
from unmix.samplers.reversible_jump.state import Model, workspace
from unmix.samplers.reversible_jump.sweep import (
    BIRTH_DEATH,
    HAMILTONIAN,
    INDEPENDENCE,
    MOVES,
    PAIR,
    SINGLE,
    SPLIT_MERGE,
    Kept,
    room_for,
    schedule_of,
    sweeps,
)

_WORK_CAP = 12.0  # nominal seconds for each chain, its pilots included
_WARM_UP = 50  # sweeps
_PILOTS = ((0.05, 3.0), (0.3, 3.0), (1.2, 6.0))
"""Each pilot's cap, and how many times its length it may still need and yet not start again."""
_MOST_PILOTED = 12  # components; no proposal of a whole mixture fits more, however it is adapted
_PATIENCE = 1.5  # times the most that a pilot may look to need, that it may take
_LEAST_LEFT = 0.3  # of the work, with which it pays to start again
_PILOTS_TIME_SHARE = 0.4  # of a time limit
_FIRST_TRIES = dict.fromkeys(MOVES, 0.3) | {"birth_death": 2.0, "split_merge": 2.0, "independence": 3.0}
_TIME_SHARES = {
    "whole": 0.015,
    "pair": 0.22,
    "single": 0.09,
    "common": 0.04,
    "birth_death": 0.25,
    "split_merge": 0.9,
    "structure": 0.1,
    "independence": 1.0,
    "hamiltonian": 0.2,
    "interweaving": 0.1,
}
_USEFUL_RATE, _MOST_FREED = 0.03, 0.6  # of independence proposals, below which they give up so much time
_LEAST_KEPT = 0.2  # of its share, by a move that redraws stand in for
_MOST_TRIES = 16.0  # of one move in a sweep
_LEAST_COST = 1000.0  # nominal nanoseconds for a try
_REDRAWS = 1.0  # accepted independence proposals or trajectories that a sweep should have

Summarise = Callable[[Block], Block]
"""Adds to a block of draws whatever convergence is judged on."""


class ReversibleJumpChain:
    """Its draws have `theta`, `size`, `components`, `structure`, `log_likelihood`, `log_prior` and `redraws`.

    The first two have a row for the background and one for each component, and are padded with NaN.
    """

    def __init__(
        self,
        model: Model,
        normals: Sequence[Approximation],
        start: Mode,
        rng: np.random.Generator,
        summarise: Summarise,
    ) -> None:
        self._model, self._rng, self._summarise = model, rng, summarise
        self._modes, self.workspace = packed(normals, model.likelihood.columns), workspace(model)
        self.schedule = schedule_of(_FIRST_TRIES)
        set_state(self.workspace, start.theta, start.structure)

    @property
    def work(self) -> float:
        return 1e-9 * float(self.workspace.cost[0])

    def warm_up(self) -> Iterator[object]:
        """The moves are tuned here and never after, so the kept draws come from one fixed kernel."""
        for _ in range(_WARM_UP // 10):
            yield self.run(1, 10, is_tuning=True)
        self._share_out_time()

    def _share_out_time(self) -> None:
        """Give each move its share of a sweep's time. Trajectories stand in for failed redraws."""
        tries, accepted, cost = self.schedule.tally.T
        rates, shares = accepted / np.maximum(tries, 1), np.array([_TIME_SHARES[move] for move in MOVES])
        shares[[PAIR, SINGLE]] /= self.workspace.now.head["k"]
        freed = shares[INDEPENDENCE] * np.clip(1 - rates[INDEPENDENCE] / _USEFUL_RATE, 0.0, _MOST_FREED)
        shares[INDEPENDENCE] -= freed
        shares[HAMILTONIAN] = shares[HAMILTONIAN] * (1 - rates[INDEPENDENCE]) + freed
        if not accepted[[BIRTH_DEATH, SPLIT_MERGE]].any():  # then redraws do what the other moves would
            shares[np.arange(len(MOVES)) != INDEPENDENCE] *= max((1 - rates[INDEPENDENCE]) ** 2, _LEAST_KEPT)
        wanted = shares * tries / np.maximum(cost, 1 + _LEAST_COST * tries)
        if tries[HAMILTONIAN] and tries[INDEPENDENCE]:
            redraws = wanted[HAMILTONIAN] + wanted[INDEPENDENCE] * rates[INDEPENDENCE]
            wanted *= min(_REDRAWS / redraws, _MOST_TRIES / wanted[[INDEPENDENCE, SPLIT_MERGE]].max())
            self.schedule.tries[tries > 0] = np.minimum(wanted, _MOST_TRIES)[tries > 0]

    def advance(self, draws: int, thin: int) -> Block:
        theta, heads, size, _, redraws = self.run(draws, thin, is_tuning=False)
        k, structure = heads[:, :2].T.astype(np.int64)
        theta, size = theta[:, : 1 + k.max()].copy(), size[:, : 1 + k.max()].copy()
        is_absent = np.arange(1 + k.max()) > k[:, np.newaxis]
        theta[is_absent] = size[is_absent] = np.nan
        block = {
            "theta": theta,
            "size": size,
            "components": k,
            "structure": structure,
            "log_prior": heads[:, 3],
            "redraws": redraws,
        }
        block["log_likelihood"] = heads[:, 2] / self._model.likelihood.power
        return block | self._summarise(block)

    def run(self, draws: int, thin: int, is_tuning: bool) -> Kept:
        kept = room_for(draws, self.workspace)
        sweeps(self._model, self.workspace, self._rng, self._modes, self.schedule, is_tuning, thin, kept)
        return kept


def sample_mixture(
    search: Search, summarise: Summarise, watch: Sequence[str], run: Run
) -> tuple[Block, Diagnostics]:
    """The posterior of the search's model. Chains start at different modes, so they agree only by moving.

    A short run that does not converge becomes a pilot. The places where its chains were stuck join the
    proposals, its draws are dropped, and the chains start again with more room.
    """
    model, rng = search.model, np.random.default_rng(run.seed)
    normals, chains = adapted(model, search.plausible, rng), list[ReversibleJumpChain]()

    def start(index: int, rng: np.random.Generator) -> ReversibleJumpChain:
        modes = [normal.mode for normal in normals if not normal.is_local]
        chains.append(ReversibleJumpChain(model, normals, modes[index % len(modes)], rng, summarise))
        return chains[-1]

    pilot, early, left = None, run.until(_PILOTS_TIME_SHARE * run.time_share), _WORK_CAP
    try:
        for work_cap, most_need in _PILOTS if normals[0].mode.k <= _MOST_PILOTED else ():
            work_cap /= run.effort
            if work_cap * most_need > left:
                break
            patience = min(_PATIENCE * most_need, left / work_cap)
            draws, diagnostics = pilot = run_chains(start, watch, early, work_cap, patience, most_need)
            left -= max(chain.work for chain in chains) / run.work_scale
            chains.clear()
            if diagnostics.converged or diagnostics.stopped == INTERRUPTED:
                return pilot
            if diagnostics.stopped:
                break
            if left < _LEAST_LEFT * _WORK_CAP:
                return pilot
            normals = readapted(search, normals, draws, rng)
        return run_chains(start, watch, run, left)
    except KeyboardInterrupt:
        if pilot is None or is_one_of_many.get():
            raise
        return pilot[0], replace(pilot[1], stopped=INTERRUPTED)
