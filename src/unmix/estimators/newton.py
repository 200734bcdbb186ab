"""The nearest maximum of the likelihood, or of the posterior, by a damped Newton method.

Each step solves (observed information + damping x complete-data information) step = gradient. Heavy
damping gives a short step in the direction of EM's, and none gives Newton's. So
the fixed points are EM's, and they are reached in tens of steps where EM takes many thousands.
This is the method of Marquardt (1963) with the EM metric of Lange (1995). The observed information follows
Louis (1982).
"""

import math
from typing import NamedTuple

import numpy as np

from unmix.estimators.parameter_space import FIXED, Coordinates, ParameterSpace
from unmix.estimators.penalty import Penalty
from unmix.estimators.quadrature import QuadratureRule, StandardMixture
from unmix.numerics.arrays import Array

_DIFFERENCE = 1e-3  # kernels supply no derivatives; central differences of this size cost 1e-14 nats a row
_STENCIL = np.array([[0, 1, -1, 0, 0, 1, -1], [0, 0, 0, 1, -1, 1, -1]], float)[:, :, np.newaxis]
_LONGEST = 2.0  # of a step, in widths or in logs
_NEIGHBOURS = 12


class LocalMaximum(NamedTuple):
    """`value` is the log-likelihood on the sketch plus any log prior. `rows` is each component's share."""

    components: StandardMixture
    value: float
    rows: Array
    converged: bool


def maximise(
    rule: QuadratureRule,
    space: ParameterSpace,
    start: StandardMixture,
    tolerance: float,
    most_steps: int,
    needed: float = -math.inf,
) -> LocalMaximum:
    """Step until the gain would be under `tolerance`, or plainly could not reach the value `needed`."""
    k = len(start.weight)
    if not space.problem.kernel.has_kink:
        return _Objective(rule, space, Coordinates.of(space, k), tolerance).ascend(start, most_steps, needed)
    # The maximum is a corner, with each location on a row. Come near it on a smoothed slope, then step
    # from row to row.
    objective = _Objective(rule, space, Coordinates.of(space, k), tolerance)
    for difference in (0.1, 0.01, _DIFFERENCE):
        maximum = objective.ascend(start, min(most_steps, 50), needed, difference)
        start = maximum.components
    for _ in range(most_steps if maximum.value + 1 > needed else 0):
        start = objective.onto_rows(maximum.components)
        held = _Objective(rule, space, Coordinates.of(space, k, start.location), tolerance)
        before, maximum = maximum.value, held.ascend(start, most_steps, -math.inf)
        if maximum.value < before + tolerance:
            break
    return maximum


class _Objective:
    def __init__(
        self, rule: QuadratureRule, space: ParameterSpace, coordinates: Coordinates, tolerance: float
    ) -> None:
        self.rule, self.space, self.coordinates, self.tolerance = rule, space, coordinates, tolerance
        self.penalty = Penalty(space, coordinates)
        index = coordinates.numbers.ravel()
        self.tie = 1.0 * (index[:, np.newaxis] == np.arange(index.max() + 1))  # entries x free numbers

    def value(self, table: Array, needed: float = -math.inf) -> float:
        """The rule is refined only for a table that seems to reach `needed`."""
        components, penalty = self.coordinates.components(table), self.penalty.at(table)
        if needed > -math.inf and not self.rule.log_mixture(components) @ self.rule.count + penalty > needed:
            return -math.inf
        return self.rule.log_likelihood(components, 10 * self.tolerance) + penalty

    def ascend(
        self, start: StandardMixture, most_steps: int, needed: float, difference: float = _DIFFERENCE
    ) -> LocalMaximum:
        coordinates, rule, tie = self.coordinates, self.rule, self.tie
        table = coordinates.table(start)
        value, damping, pace, converged = self.value(table), 0.3, math.inf, False
        least_gain = max(self.tolerance, 1e-15 * abs(value))
        for steps in range(most_steps):
            gradient, hessian, rows, units = self._derivatives(table, difference)
            gradient = gradient @ tie
            at_low, at_high = (
                (table == end).ravel() @ tie > 0 for end in (coordinates.low, coordinates.high)
            )
            moving = ~((at_low & (gradient < 0)) | (at_high & (gradient > 0)))
            complete = ((rows + 1e-9 * least_gain) / units**2).ravel() @ tie
            basis = (tie / np.sqrt(complete))[:, moving]
            curvatures, axes = np.linalg.eigh(basis.T @ hessian @ basis)
            slopes, basis = (gradient / np.sqrt(complete))[moving] @ axes, basis @ axes
            curvatures = np.abs(curvatures) + 1e-9  # at a saddle, go uphill along the axes that bend up
            converged = bool(slopes @ (slopes / curvatures) < 2 * least_gain)
            if value + pace * (most_steps - steps) < needed:
                break
            while True:
                step = (basis @ (slopes / (curvatures + damping))).reshape(table.shape)
                trial = table + step.clip(-_LONGEST * units, _LONGEST * units)
                trial[0] -= trial[0].max()
                trial = trial.clip(coordinates.low, coordinates.high)
                count = rule.count
                reached = self.value(trial, value)
                if rule.count is not count:
                    value = self.value(table)
                promised = slopes @ (slopes / (curvatures + damping))
                if reached > value or not promised > 1e-3 * least_gain:
                    break
                damping = 5 * damping + curvatures.min()
            if not reached > value:  # no step is long enough to gain more than rounding hides
                converged = True
                break
            gain, table, value = reached - value, trial, reached
            damping /= 5 if gain > 0.3 * promised else 1
            pace = math.inf if steps < 4 else gain if pace == math.inf else 0.8 * pace + 0.2 * gain
            if converged:
                break
        return LocalMaximum(coordinates.components(table), value, rows, converged)

    def _derivatives(self, table: Array, difference: float) -> tuple[Array, Array, Array, Array]:
        """The gradient and Hessian in the table's entries, each component's rows, and each entry's unit."""
        rule, k = self.rule, table.shape[1]
        weight, location, spread = self.coordinates.components(table)
        units = np.ones((3, k))
        units[1] = self.space.widths(location, spread)
        differences = np.array([(table[1] + difference * units[1]) - table[1], np.full(k, _DIFFERENCE)])
        has_spreads = (self.coordinates.numbers[2] != FIXED).any()
        stencil = _STENCIL[:, : 7 if has_spreads else 3]
        spreads = spread * np.exp(_DIFFERENCE * stencil[1])
        locations = table[1] + differences[0] * stencil[0] - self.coordinates.excess * spreads**2
        logs = rule.log_densities(locations.ravel(), spreads.ravel()).reshape(len(spreads), k, -1)

        shares = logs[0] + np.log(weight)[:, np.newaxis]
        shares = np.exp(shares - shares.max(axis=0))
        shares /= shares.sum(axis=0)
        logs[1:] -= logs[0]
        scores = np.empty((3 if has_spreads else 2, *shares.shape))
        scores[0] = 1.0
        scores[1:] = (logs[1:5:2] - logs[2:5:2]) / (2 * differences[: len(scores) - 1, :, np.newaxis])
        counted = shares * rule.count
        weighted = scores * counted
        bends = np.einsum("pji,ji->pj", logs[1::2] + logs[2::2], counted)
        blocks = np.einsum("pji,qji->pqj", weighted, scores)
        blocks[1, 1] += bends[0] / differences[0] ** 2
        if has_spreads:
            blocks[2, 2] += bends[1] / _DIFFERENCE**2
            blocks[[1, 2], [2, 1]] += (bends[2] - bends[0] - bends[1]) / (2 * _DIFFERENCE * differences[0])

        size, each = len(scores) * k, np.arange(k)
        weighted, total = weighted.reshape(size, -1), rule.count.sum()
        gradient, hessian = np.zeros(3 * k), np.zeros((3 * k, 3 * k))
        gradient[:size] = weighted.sum(axis=1)
        hessian[:size, :size] = -weighted @ (scores * shares).reshape(size, -1).T
        hessian.reshape(3, k, 3, k)[: len(scores), each, : len(scores), each] += blocks.transpose(2, 0, 1)
        # The weights are divided by their sum, and their Dirichlet prior counts as extra rows.
        extra = self.space.weight_concentration - 1
        total += k * extra
        gradient[:k] += extra - total * weight
        hessian[:k, :k] += total * (np.outer(weight, weight) - np.diag(weight))
        self.penalty.add_derivatives(table, units, self.tie, gradient, hessian)
        rows = np.abs(counted[:, : rule.seen].sum(axis=1)) + extra
        return gradient, hessian, rows, units

    def onto_rows(self, components: StandardMixture) -> StandardMixture:
        """Move each free location in turn to the best of the exact rows near it."""
        coordinates, rule = self.coordinates, self.rule
        table = coordinates.table(components)
        for j in np.flatnonzero(coordinates.numbers[1] != FIXED):
            corners = np.unique(rule.x[: rule.exact])
            place = np.searchsorted(corners, table[1, j])
            nearby = corners[max(place - _NEIGHBOURS, 0) : place + _NEIGHBOURS]
            value = self.value(table)
            for corner in nearby.clip(self.space.low, self.space.high):
                trial = table.copy()
                trial[1, j] = corner
                if (reached := self.value(trial, value)) > value:
                    table, value = trial, reached
        return coordinates.components(table)
