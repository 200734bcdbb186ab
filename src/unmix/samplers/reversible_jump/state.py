"""What one chain holds: the current mixture, a proposed one, and each component's likelihood at every row."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from unmix.numerics.arrays import Array
from unmix.numerics.compiling import apart, inner
from unmix.numerics.memory import record
from unmix.numerics.vectormath import vlog
from unmix.priors.components import ComponentPrior, log_prior_of_columns, log_prior_of_weights
from unmix.samplers.reversible_jump.likelihood import TINY, Likelihood, evaluate

_CALL_COST = 200.0  # nominal nanoseconds
_LEAST_NORMALISER = 1e-200  # below which a row and its normaliser could both underflow, and seem to fit
_LEAST_POWER = 1e-12  # stands for 0, from which the likelihood could not be recovered


class Model(NamedTuple):
    likelihood: Likelihood
    prior: ComponentPrior

    def with_power(self, power: float) -> "Model":
        return Model(self.likelihood.with_power(max(power, _LEAST_POWER)), self.prior)

    @property
    def most_components(self) -> int:
        return int(np.flatnonzero(np.isfinite(self.prior.log_p_k))[-1])


_HEAD = record(
    k=int,
    structure=int,
    log_likelihood=float,
    log_prior=float,
    log_prior_of_columns=float,
    log_proposal=float,
)


class State(NamedTuple):
    """A mixture. `theta` is as in `priors.components`; `total` is its unnormalised likelihood at each row.

    `slot` says where each component's likelihood is kept. Slots come in pairs, so that a proposal can be
    scored in the other one of the pair and nothing need be copied or undone. `log_proposal` is the
    independence proposal's density here, or NaN until that is needed.
    """

    head: Any
    theta: Array
    slot: NDArray[np.int64]
    total: Array


class Workspace(NamedTuple):
    """`density` is slots x rows, and `derivative` slots x columns x rows, for slots that `is_differentiated`.

    `cost` counts nominal nanoseconds. The rest is scratch.
    """

    now: State
    trial: State
    density: Array
    derivative: Array
    is_differentiated: NDArray[np.bool_]
    cost: Array
    points: Array
    rows: Array
    block: NDArray[np.int64]
    scores: Array
    metric: Array
    vectors: Array


def workspace(model: Model) -> Workspace:
    """Room for the largest mixture that the prior allows. Pages that are never touched take no memory."""
    likelihood, size = model.likelihood, 1 + model.most_components
    rows, columns = len(likelihood.counts), likelihood.columns
    coordinates = size * int(np.count_nonzero(model.prior.kinds, axis=1).max())
    now, trial = (
        State(np.zeros(1, _HEAD)[0], np.zeros((size, columns)), 2 * np.arange(size), np.empty(rows))
        for _ in range(2)
    )
    density = np.empty((2 * size, rows))
    density[0] = likelihood.background
    return Workspace(
        now,
        trial,
        density,
        np.empty((2 * size, columns, likelihood.runs[:, 2].max() if len(likelihood.runs) else rows)),
        np.zeros(2 * size, bool),
        np.zeros(1),
        np.empty((2, likelihood.points.shape[2] + 2)),
        np.empty((2, rows)),
        np.empty((coordinates, 2), np.int64),
        np.empty((coordinates, rows)),
        np.empty(coordinates**2),
        np.empty((3, max(coordinates, columns))),
    )


@inner
def copy_row(into: Array, row: Array) -> None:
    for a in range(len(row)):
        into[a] = row[a]


@apart
def copy_state(into: State, state: State) -> None:
    head = into.head
    head.k, head.structure = state.head.k, state.head.structure
    head.log_likelihood, head.log_prior = state.head.log_likelihood, state.head.log_prior
    head.log_prior_of_columns, head.log_proposal = state.head.log_prior_of_columns, state.head.log_proposal
    for j in range(head.k + 1):
        for a in range(state.theta.shape[1]):
            into.theta[j, a] = state.theta[j, a]
    for j in range(len(state.slot)):
        into.slot[j] = state.slot[j]


@inner
def remove(state: State, j: int) -> None:
    """Take out a component. The last one takes its place."""
    k = state.head.k
    copy_row(state.theta[j], state.theta[k])
    state.slot[j], state.slot[k] = state.slot[k], state.slot[j]
    state.head.k = k - 1


@inner
def evaluation_cost(likelihood: Likelihood) -> float:
    """Of all the terms, up to where any patterns are looked up."""
    size = likelihood.runs[0, 2] if len(likelihood.runs) else len(likelihood.counts)
    return likelihood.cost + len(likelihood.terms) * (_CALL_COST + size)


@inner
def refresh(likelihood: Likelihood, work: Workspace, j: int) -> None:
    """Evaluate component `j` of the proposal, in the slot that the current state does not use."""
    slot = work.trial.slot[j] = work.now.slot[j] ^ 1
    evaluate(likelihood, work.trial.theta[j], work.points, work.rows[0], work.density[slot])
    work.is_differentiated[slot] = False
    work.cost[0] += evaluation_cost(likelihood) + likelihood.pattern_of.size / 2


@apart
def score(model: Model, work: Workspace) -> float:
    """The log posterior of the proposal, whose changed components have been refreshed."""
    head, theta, slot, total = work.trial
    count, total_weight = model.likelihood.counts, 0.0
    for i in range(len(total)):
        total[i] = TINY
    for j in range(0 if model.prior.background[0] else 1, head.k + 1):
        weight, density = math.exp(theta[j, 0]), work.density[slot[j]]
        total_weight += weight if j else 0.0
        for i in range(len(total)):
            total[i] += weight * density[i]
    value, check = 0.0, 0.0
    for i in range(len(total)):
        value += count[i] * vlog(total[i])
        check += total[i]
    for i in range(len(model.likelihood.normaliser), len(total)):
        check += math.inf if total[i] < _LEAST_NORMALISER else 0.0
    work.cost[0] += 6 * _CALL_COST + len(total) * (1 + head.k / 8)
    head.log_likelihood, head.log_proposal = value, math.nan
    head.log_prior_of_columns = log_prior_of_columns(model.prior, theta, head.k, head.structure)
    of_weights = log_prior_of_weights(model.prior, theta, head.k, head.structure, math.log(total_weight))
    head.log_prior = head.log_prior_of_columns + of_weights
    return value + head.log_prior if check < math.inf and head.log_prior > -math.inf else -math.inf


@inner
def score_afresh(model: Model, work: Workspace) -> float:
    for j in range(1, work.trial.head.k + 1):
        refresh(model.likelihood, work, j)
    return score(model, work)


@inner
def log_posterior(state: State) -> float:
    return state.head.log_likelihood + state.head.log_prior


@inner
def keep(work: Workspace) -> None:
    """Make the proposal the current state."""
    copy_state(work.now, work.trial)
    copy_row(work.now.total, work.trial.total)


@inner
def decide(work: Workspace, log_ratio: float, rng: Any) -> bool:
    """The Metropolis-Hastings step. A ratio that is NaN is refused."""
    is_accepted = log_ratio > -rng.standard_exponential()
    if is_accepted:
        keep(work)
    return is_accepted
