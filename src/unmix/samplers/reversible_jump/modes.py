"""Modes of the posterior for a given k and structure, and Laplace's approximation at each."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from unmix.numerics.arrays import Array
from unmix.numerics.compiling import compiled
from unmix.numerics.memory import square
from unmix.numerics.triangular import solve_transposed
from unmix.priors.components import FIXED, LOG_2PI, SHARED
from unmix.samplers.reversible_jump.geometry import ALL, choose_block, displace, linearise
from unmix.samplers.reversible_jump.state import (
    Model,
    Workspace,
    copy_state,
    keep,
    log_posterior,
    score,
    score_afresh,
)

MOST_STEPS = 60
_CLOSE = 0.03  # the gain in log posterior below which Fisher scoring stops
_INSIDE = 0.99  # of the reach of a uniform prior
_MOST_HALVINGS = 8
_LONGEST_STEP = 8.0


@dataclass(frozen=True, eq=False)
class Mode:
    """`factor` is the Cholesky factor of the precision of the coordinates in `block`.

    `total` is the mixture's unnormalised likelihood at each row, and `log_likelihood` includes the `power`.
    """

    theta: Array
    structure: int
    log_likelihood: float
    log_prior: float
    power: float
    block: NDArray[np.int64]
    factor: Array
    total: Array

    @property
    def k(self) -> int:
        return len(self.theta) - 1

    @property
    def shares(self) -> Array:
        """The components' weights, without the background."""
        weights = np.exp(self.theta[1:, 0])
        return weights / weights.sum()

    @cached_property
    def evidence(self) -> float:
        """The log of the posterior mass about this mode and its relabellings, up to a common constant."""
        volume = len(self.block) * LOG_2PI / 2 - np.log(self.factor.diagonal()).sum()
        value = self.log_likelihood + self.log_prior + volume + math.lgamma(self.k + 1)
        return value if math.isfinite(value) else -math.inf

    def evidence_at(self, power: float) -> float:
        """About what the evidence would be under a lower power, if the rows still outweighed the prior."""
        ratio = power / self.power
        return self.evidence + (ratio - 1) * self.log_likelihood - len(self.block) / 2 * math.log(ratio)


def set_state(work: Workspace, theta: Array, structure: int) -> None:
    work.now.head["k"], work.now.head["structure"] = len(theta) - 1, structure
    work.now.theta[: len(theta)] = theta


def find_mode(model: Model, work: Workspace, theta: Array, structure: int, steps: int = MOST_STEPS) -> Mode:
    """The mode uphill of `theta`, whose columns are first fixed or shared as the structure says."""
    kinds, theta = model.prior.kinds[structure], theta.copy()
    weights = np.exp(theta[1:, 0])
    theta[:, 0] -= math.log(weights.sum())
    theta[1:, kinds == SHARED] = weights @ theta[1:, kinds == SHARED] / weights.sum()
    theta[1:, kinds == FIXED] = model.prior.columns["centre"][kinds == FIXED]
    centre, reach = model.prior.columns["centre"], _INSIDE * model.prior.columns["reach"]
    theta[1:, 1:] = np.clip(theta[1:, 1:], (centre - reach)[1:], (centre + reach)[1:])
    set_state(work, theta, structure)
    size, now = _maximise(model, work, steps), work.now
    return Mode(
        now.theta[: len(theta)].copy(),
        structure,
        float(now.head["log_likelihood"]),
        float(now.head["log_prior"]),
        model.likelihood.power,
        work.block[:size].copy(),
        np.tril(work.metric[: size * size].reshape(size, size)),
        now.total.copy(),
    )


def component_likelihoods(model: Model, work: Workspace, components: Array) -> Array:
    """Components x rows, for any number of components."""
    blocks = []
    for first in range(0, len(components), room := len(work.now.theta) - 1):
        chosen = components[first : first + room]
        set_state(work, np.vstack([chosen[:1], chosen]), 0)
        _maximise(model, work, -1)
        blocks.append(work.density[work.now.slot[1 : 1 + len(chosen)]])
    return np.concatenate(blocks)


@compiled
def _maximise(model: Model, work: Workspace, steps: int) -> int:
    """Fisher scoring, with a step that shrinks while it loses. With -1 `steps`, the state is only scored."""
    now, trial, move = work.now, work.trial, work.vectors[0]
    copy_state(trial, now)
    score_afresh(model, work)
    keep(work)
    size, length, gain = choose_block(model.prior, now, work, ALL, ALL), 1.0, math.inf
    for step in range(steps + 1):
        linearise(model, work, now, size)
        expected = 0.0
        for c in range(size):
            expected += move[c] ** 2
        if step == steps or gain < _CLOSE / 3 or not expected > 2 * _CLOSE:
            break
        solve_transposed(square(work.metric, size), move)
        gain = 0.0
        for _ in range(_MOST_HALVINGS):
            copy_state(trial, now)
            displace(model, work, size, move, length)
            found = score(model, work) - log_posterior(now)
            if found > 0:
                gain = found
                keep(work)
                break
            length /= 3
        # The best length for the parabola that has this slope at 0 and this gain.
        bend = 1 - gain / (length * expected)
        length = min(length / (2 * max(bend, 0.2)), _LONGEST_STEP) if length < 0.7 or bend < 0.25 else 1.0
    return size
