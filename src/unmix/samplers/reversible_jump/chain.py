"""One chain, as the driver sees it."""

from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from unmix.numerics.arrays import evenly
from unmix.samplers.diagnostics import Diagnostics
from unmix.samplers.driver import Block, Run, run_chains
from unmix.samplers.reversible_jump.adaptation import Approximation, adapted, packed
from unmix.samplers.reversible_jump.modes import Mode, set_state
from unmix.samplers.reversible_jump.search import Search
from unmix.samplers.reversible_jump.state import Model, workspace
from unmix.samplers.reversible_jump.sweep import (
    HAMILTONIAN,
    INDEPENDENCE,
    MOVES,
    PAIR,
    SINGLE,
    Kept,
    room_for,
    schedule_of,
    sweeps,
)

_WORK_CAP = 12.0  # nominal seconds for each chain
_WARM_UP = 50  # sweeps
_PILOT_CAPS = (0.15, 0.4)
_PROMISING = 0.15  # of the effective draws wanted, with which one pilot is enough
_DRAWS_CLIMBED, _MOST_ADDED = 40, 10
_FEW_ROWS = 2.0
_VISIT_BONUS = 1.0  # in log evidence, which is only approximate, for each draw that led to a mode
_FIRST_TRIES = dict.fromkeys(MOVES, 0.3) | {"birth_death": 2.0, "split_merge": 2.0, "independence": 3.0}
_TIME_SHARES = {  # beside one Hamiltonian trajectory
    "whole": 0.03,
    "pair": 0.12,
    "single": 0.15,
    "common": 0.05,
    "birth_death": 0.2,
    "split_merge": 0.3,
    "structure": 0.1,
    "independence": 0.8,
    "hamiltonian": 1.0,
}
_MOST_TRIES = 16.0  # of one move in a sweep
_LEAST_COST = 1000.0  # nominal nanoseconds for a try
_REDRAWS = 1.0  # accepted independence proposals or trajectories that a sweep should have

Summarise = Callable[[Block], Block]
"""Adds to a block of draws whatever convergence is judged on."""


class ReversibleJumpChain:
    """Its draws have `theta`, `size`, `components`, `structure`, `log_likelihood` and `log_prior`.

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
        """Give each move its share of a sweep's time. Independence proposals get more if they work."""
        tries, accepted, cost = self.schedule.tally.T
        rates, shares = accepted / np.maximum(tries, 1), np.array([_TIME_SHARES[move] for move in MOVES])
        shares[[PAIR, SINGLE]] /= self.workspace.now.head["k"]
        shares[HAMILTONIAN] *= 1 - rates[INDEPENDENCE]
        wanted = shares * tries / np.maximum(cost, 1 + _LEAST_COST * tries)
        if tries[HAMILTONIAN] and tries[INDEPENDENCE]:
            redraws = wanted[HAMILTONIAN] + wanted[INDEPENDENCE] * rates[INDEPENDENCE]
            self.schedule.tries[tries > 0] = np.minimum(wanted * _REDRAWS / redraws, _MOST_TRIES)[tries > 0]

    def advance(self, draws: int, thin: int) -> Block:
        theta, heads, size, _ = self.run(draws, thin, is_tuning=False)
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

    A short run that does not converge becomes a pilot. The modes about its draws join the proposals, its
    draws are dropped, and the chains start again, if the run's effort allows for that.
    """
    model, rng = search.model, np.random.default_rng(run.seed)
    normals = adapted(model, search.plausible, rng)
    chains: deque[ReversibleJumpChain] = deque(maxlen=1)

    def start(index: int, rng: np.random.Generator) -> ReversibleJumpChain:
        chains.append(ReversibleJumpChain(model, normals, normals[index % len(normals)].mode, rng, summarise))
        return chains[-1]

    for work_cap in _PILOT_CAPS:
        draws, diagnostics = run_chains(start, watch, run, work_cap)
        if diagnostics.converged or diagnostics.stopped or chains[-1].work > _WORK_CAP * run.effort / 2:
            return draws, diagnostics
        tried = {normal.mode for normal in normals}
        normals = adapted(
            model, [mode for mode in _modes_about(draws, search) if mode not in tried], rng, normals
        )
        if diagnostics.ess > _PROMISING * min(run.ess, 1000):
            break
    return run_chains(start, watch, run, _WORK_CAP)


def _modes_about(draws: Block, search: Search) -> list[Mode]:
    """The modes uphill of some of the draws, the most visited first. Components with no rows are left out."""
    theta, size, structure = (
        draws[name].reshape(-1, *draws[name].shape[2:]) for name in ("theta", "size", "structure")
    )
    visits: Counter[Mode] = Counter()
    for draw in evenly(len(theta), _DRAWS_CLIMBED):
        is_kept = np.append(True, size[draw, 1:] > _FEW_ROWS)
        if is_kept.sum() > 1:
            visits[search.add(theta[draw, is_kept], int(structure[draw]))] += 1
    ranked = sorted(visits, key=lambda mode: -mode.evidence - _VISIT_BONUS * visits[mode])
    return [mode for mode in ranked if np.isfinite(search.model.prior.log_p_k[mode.k])][:_MOST_ADDED]
