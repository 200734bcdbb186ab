"""Climbing to the nearest maximum of the likelihood, or of the posterior.

Each step solves (observed information + damping x complete-data information) step = gradient. Heavy
damping gives a short step in the direction of EM's, and none gives Newton's. So
the fixed points are EM's, and they are reached in tens of steps where EM takes many thousands.
"""

import math
from typing import NamedTuple

import numpy as np

from unmix.estimators.cut import Components, Cut
from unmix.estimators.penalty import Penalty
from unmix.estimators.space import FIXED, Coordinates, Space
from unmix.numerics.arrays import Array

_NUDGE = 1e-3  # kernels supply no derivatives; central differences of this size cost 1e-14 nats a row
_STENCIL = np.array([[0, 1, -1, 0, 0, 1, -1], [0, 0, 0, 1, -1, 1, -1]], float)[:, :, np.newaxis]
_LONGEST = 2.0  # of a step, in widths or in logs
_NEIGHBOURS = 12


class Summit(NamedTuple):
    """`height` is the log-likelihood on the sketch plus any log prior. `rows` is each component's share."""

    components: Components
    height: float
    rows: Array
    converged: bool


def climb(
    cut: Cut, space: Space, start: Components, tolerance: float, most_steps: int, needed: float = -math.inf
) -> Summit:
    """Climb until a step would gain less than `tolerance`, or plainly could not reach the height `needed`."""
    k = len(start.weight)
    if not space.problem.kernel.has_kink:
        return _Surface(cut, space, Coordinates.of(space, k), tolerance).ascend(start, most_steps, needed)
    # The summit is a corner, with each location on a row. Come near it on a smoothed slope, then step
    # from row to row.
    surface = _Surface(cut, space, Coordinates.of(space, k), tolerance)
    for nudge in (0.1, 0.01, _NUDGE):
        summit = surface.ascend(start, min(most_steps, 50), needed, nudge)
        start = summit.components
    for _ in range(most_steps if summit.height + 1 > needed else 0):
        start = surface.onto_rows(summit.components)
        held = _Surface(cut, space, Coordinates.of(space, k, start.location), tolerance)
        before, summit = summit.height, held.ascend(start, most_steps, -math.inf)
        if summit.height < before + tolerance:
            break
    return summit


class _Surface:
    def __init__(self, cut: Cut, space: Space, coordinates: Coordinates, tolerance: float) -> None:
        self.cut, self.space, self.coordinates, self.tolerance = cut, space, coordinates, tolerance
        self.penalty = Penalty(space, coordinates)
        index = coordinates.numbers.ravel()
        self.tie = 1.0 * (index[:, np.newaxis] == np.arange(index.max() + 1))  # entries x free numbers

    def height(self, table: Array, needed: float = -math.inf) -> float:
        """The cut is refined only for a table that seems to reach `needed`."""
        components, penalty = self.coordinates.components(table), self.penalty.at(table)
        if needed > -math.inf and not self.cut.log_mixture(components) @ self.cut.count + penalty > needed:
            return -math.inf
        return self.cut.log_likelihood(components, 10 * self.tolerance) + penalty

    def ascend(self, start: Components, most_steps: int, needed: float, nudge: float = _NUDGE) -> Summit:
        coordinates, cut, tie = self.coordinates, self.cut, self.tie
        table = coordinates.table(start)
        height, damping, pace, converged = self.height(table), 0.3, math.inf, False
        least_gain = max(self.tolerance, 1e-15 * abs(height))
        for steps in range(most_steps):
            gradient, hessian, rows, units = self._slopes(table, nudge)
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
            if height + pace * (most_steps - steps) < needed:
                break
            while True:
                step = (basis @ (slopes / (curvatures + damping))).reshape(table.shape)
                trial = table + step.clip(-_LONGEST * units, _LONGEST * units)
                trial[0] -= trial[0].max()
                trial = trial.clip(coordinates.low, coordinates.high)
                count = cut.count
                reached = self.height(trial, height)
                if cut.count is not count:
                    height = self.height(table)
                promised = slopes @ (slopes / (curvatures + damping))
                if reached > height or not promised > 1e-3 * least_gain:
                    break
                damping = 5 * damping + curvatures.min()
            if not reached > height:  # no step is long enough to gain more than rounding hides
                converged = True
                break
            gain, table, height = reached - height, trial, reached
            damping /= 5 if gain > 0.3 * promised else 1
            pace = math.inf if steps < 4 else gain if pace == math.inf else 0.8 * pace + 0.2 * gain
            if converged:
                break
        return Summit(coordinates.components(table), height, rows, converged)

    def _slopes(self, table: Array, nudge: float) -> tuple[Array, Array, Array, Array]:
        """The gradient and Hessian in the table's entries, each component's rows, and each entry's unit."""
        cut, k = self.cut, table.shape[1]
        weight, location, spread = self.coordinates.components(table)
        units = np.ones((3, k))
        units[1] = self.space.widths(location, spread)
        nudges = np.array([(table[1] + nudge * units[1]) - table[1], np.full(k, _NUDGE)])
        has_spreads = (self.coordinates.numbers[2] != FIXED).any()
        stencil = _STENCIL[:, : 7 if has_spreads else 3]
        spreads = spread * np.exp(_NUDGE * stencil[1])
        locations = table[1] + nudges[0] * stencil[0] - self.coordinates.excess * spreads**2
        logs = cut.log_densities(locations.ravel(), spreads.ravel()).reshape(len(spreads), k, -1)

        shares = logs[0] + np.log(weight)[:, np.newaxis]
        shares = np.exp(shares - shares.max(axis=0))
        shares /= shares.sum(axis=0)
        logs[1:] -= logs[0]
        scores = np.empty((3 if has_spreads else 2, *shares.shape))
        scores[0] = 1.0
        scores[1:] = (logs[1:5:2] - logs[2:5:2]) / (2 * nudges[: len(scores) - 1, :, np.newaxis])
        counted = shares * cut.count
        weighted = scores * counted
        bends = np.einsum("pji,ji->pj", logs[1::2] + logs[2::2], counted)
        blocks = np.einsum("pji,qji->pqj", weighted, scores)
        blocks[1, 1] += bends[0] / nudges[0] ** 2
        if has_spreads:
            blocks[2, 2] += bends[1] / _NUDGE**2
            blocks[[1, 2], [2, 1]] += (bends[2] - bends[0] - bends[1]) / (2 * _NUDGE * nudges[0])

        size, each = len(scores) * k, np.arange(k)
        weighted, total = weighted.reshape(size, -1), cut.count.sum()
        gradient, hessian = np.zeros(3 * k), np.zeros((3 * k, 3 * k))
        gradient[:size] = weighted.sum(axis=1)
        hessian[:size, :size] = -weighted @ (scores * shares).reshape(size, -1).T
        hessian.reshape(3, k, 3, k)[: len(scores), each, : len(scores), each] += blocks.transpose(2, 0, 1)
        # The weights are divided by their sum, and their Dirichlet prior counts as extra rows.
        extra = self.space.weight_concentration - 1
        total += k * extra
        gradient[:k] += extra - total * weight
        hessian[:k, :k] += total * (np.outer(weight, weight) - np.diag(weight))
        self.penalty.add_slopes(table, units, self.tie, gradient, hessian)
        rows = np.abs(counted[:, : cut.seen].sum(axis=1)) + extra
        return gradient, hessian, rows, units

    def onto_rows(self, components: Components) -> Components:
        """Move each free location in turn to the best of the exact rows near it."""
        coordinates, cut = self.coordinates, self.cut
        table = coordinates.table(components)
        for j in np.flatnonzero(coordinates.numbers[1] != FIXED):
            corners = np.unique(cut.x[: cut.exact])
            place = np.searchsorted(corners, table[1, j])
            nearby = corners[max(place - _NEIGHBOURS, 0) : place + _NEIGHBOURS]
            height = self.height(table)
            for corner in nearby.clip(self.space.low, self.space.high):
                trial = table.copy()
                trial[1, j] = corner
                if (reached := self.height(trial, height)) > height:
                    table, height = trial, reached
        return coordinates.components(table)
