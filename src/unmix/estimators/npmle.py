"""The nonparametric maximum-likelihood mixing measure.

Each round adds the peaks of the gradient function as atoms and takes a Newton step in the weights, as
in the constrained Newton method of Wang (2007). That leaves a pair of atoms about each true one,
so at the end they are merged, and their places are optimised too.
"""

from typing import NamedTuple

import numpy as np

from unmix.estimators.gradient import Candidates, gradient_function, peaks
from unmix.estimators.newton import maximise
from unmix.estimators.parameter_space import ParameterSpace
from unmix.estimators.quadrature import MOST_LOG_RATIO, QuadratureRule, StandardMixture
from unmix.numerics.arrays import Array
from unmix.numerics.line_search import backtrack

PROMISED = 1e-5
"""The gradient function of a converged estimate is nowhere more than this above 1."""

MAX_START_ATOMS = 1500
_LOST = 1e-4  # the log-likelihood that may be left to gain
_MOST_ROUNDS = 200
_MOST_MOVED = 150
_MERGE_DISTANCES = (0.3, 0.1, 0.02, 0.001)  # in widths


class Solution(NamedTuple):
    """Known components come first. `gradient` is the highest value of the gradient function."""

    components: StandardMixture
    gradient: float


def npmle(rule: QuadratureRule, space: ParameterSpace) -> Solution:
    solver = _Solver(rule, space)
    best = solver.solve(solver.start())
    if space.problem.kernel.has_kink:
        return best
    needed = rule.log_likelihood(best.components, _LOST / 100) - _LOST
    for distance in _MERGE_DISTANCES:
        merged = solver.merged(best.components, distance)
        if len(merged.weight) <= _MOST_MOVED:
            merged = solver.merged(maximise(rule, space, merged, 1e-10, 100).components, 1e-3)
        tidy = solver.solve(solver.reweighted(merged), rounds=0)
        if tidy.gradient <= 1 + PROMISED / 10 and rule.log_likelihood(tidy.components, _LOST / 100) > needed:
            return tidy
    return best


class _Solver:
    def __init__(self, rule: QuadratureRule, space: ParameterSpace) -> None:
        self.rule, self.space, self.candidates = rule, space, Candidates(space, space.spread or 0.0)
        self.known = len(space.known)
        self.tolerance = min(PROMISED / 100, max(_LOST / space.problem.n, 1e-9))

    def start(self) -> StandardMixture:
        """Atoms near every row, weighted by a few EM steps."""
        rule, known = self.rule, StandardMixture(np.ones(self.known), *self.space.fixed(self.known))
        while True:
            count, points = rule.count, self.candidates.lattice(rule, 0.5, 0)
            if len(points) > MAX_START_ATOMS:
                raise ValueError(
                    f"The values span over {MAX_START_ATOMS:,} component widths, too many for the NPMLE. "
                    "Check sd and errors, or use method='em'."
                )
            components = self._joined(known, points, 1.0)
            rule.log_likelihood(components, 1.0)
            if rule.count is count:
                break
        for _ in range(3):
            growth = gradient_function(rule, *components[1:], rule.log_mixture(components))
            weight = components.weight * np.maximum(growth, 1e-3)
            components = components._replace(weight=weight / weight.sum())
        return components

    def solve(self, components: StandardMixture, rounds: int = _MOST_ROUNDS) -> Solution:
        rule, candidates, n = self.rule, self.candidates, self.space.problem.n
        excess, count, grid = 1.0, None, np.empty(0)
        for done in range(rounds + 1):
            while True:
                self._resolve(components, n * max(self.tolerance, 1e-3 * min(excess, 1.0)))
                if rule.count is count:
                    break
                count, grid = rule.count, candidates.grid(rule)
            log_mixture = rule.log_mixture(components)
            places, heights = peaks(rule, candidates, grid, log_mixture)
            at_atoms = gradient_function(rule, *components[1:], log_mixture)
            excess = max(heights.max(), at_atoms.max()) - 1
            if excess <= self.tolerance or done == rounds:
                self._resolve(components, n * self.tolerance)
                if rule.count is count:
                    break
                return self.solve(components, max(rounds - done - 1, 0))
            stepped = self._newton(self._joined(components, places[heights > 1], 0.0), log_mixture)
            if stepped is None:
                return self.solve(components, 0)
            components = stepped
        return Solution(components, float(1 + excess))

    def reweighted(self, components: StandardMixture) -> StandardMixture:
        return self._newton(components, self.rule.log_mixture(components)) or components

    def merged(self, components: StandardMixture, distance: float) -> StandardMixture:
        """Pool the neighbours that are within `distance` widths, and drop what has no weight to speak of."""
        free = components.take(slice(self.known, None))
        at = self.candidates.positions(free)
        order = np.argsort(at)
        order = order[free.weight[order] > 1e-13 * components.weight.max() / self.space.problem.n]
        free, at = free.take(order), at[order]
        widths = self.space.widths(*free[1:]) if self.space.location is None else 1.0
        starts = np.flatnonzero(np.diff(at, prepend=-np.inf) > distance * widths)
        weight = np.add.reduceat(free.weight, starts)
        pooled = np.add.reduceat(free.weight * at, starts) / weight
        return self._joined(components.take(slice(self.known)), pooled, weight)

    def _joined(self, components: StandardMixture, at: Array, weight: Array | float) -> StandardMixture:
        added = (np.broadcast_to(weight, len(at)), *self.candidates.components(at))
        weights, location, spread = map(np.concatenate, zip(components, added, strict=True))
        return StandardMixture(weights / weights.sum(), location, spread)

    def _ratios(self, components: StandardMixture, log_mixture: Array) -> Array:
        return np.exp(np.minimum(self.rule.log_densities(*components[1:]) - log_mixture, MOST_LOG_RATIO))

    def _resolve(self, components: StandardMixture, tolerance: float) -> None:
        """Refine the rule for the atoms' ratios, which are rougher than the log density."""
        signs = np.resize([1.0, -0.7, 0.5], len(components.weight))[
            self.candidates.positions(components).argsort().argsort()
        ]

        def probe() -> Array:
            log_mixture = self.rule.log_mixture(components)
            ratios = np.minimum(self._ratios(components, log_mixture), self.space.problem.n)
            return log_mixture + signs @ ratios

        self.rule.resolve(probe, components, tolerance)

    def _newton(self, components: StandardMixture, log_mixture: Array) -> StandardMixture | None:
        """Better weights for the same atoms, or None if rounding hides any gain.

        With the sum of the weights set free, the objective is sum(count * log(ratios . weights)) -
        costs . weights. That is concave, and touches a truncated likelihood from below.
        """
        from scipy.linalg import solve_triangular
        from scipy.optimize import nnls

        rule, weight = self.rule, components.weight
        ratios = self._ratios(components, log_mixture)
        costs = -ratios[:, rule.seen :] @ rule.count[rule.seen :]
        costs = np.maximum(costs, 1e-290) if costs.any() else np.full(len(weight), float(rule.problem.n))
        ratios, count = ratios[:, : rule.seen], rule.count[: rule.seen]
        gradient, hessian = ratios @ count - costs, (ratios * count) @ ratios.T
        scale = np.sqrt(np.maximum(np.diag(hessian), costs**2 / rule.problem.n) + 1e-300)
        hessian /= np.outer(scale, scale)
        ridge = 1e-13 + 2 * max(-np.linalg.eigvalsh(hessian)[0], 0.0)  # signed counts can leave it indefinite
        factor = np.linalg.cholesky(hessian + ridge * np.eye(len(weight)))
        target = factor.T @ (weight * scale) + solve_triangular(factor, gradient / scale, lower=True)
        step = nnls(factor.T, target, maxiter=50 * len(weight))[0] / scale - weight
        change, promised = step @ ratios, gradient @ step

        def gains_enough(share: float) -> bool:
            gain = count @ (np.log1p(share * change) - share * change) + share * promised
            return gain > 0.1 * share * promised > 0

        longest = 0.9 / max(-change.min(), 0.9)  # a row that lost its density would be slow to regain it
        if not (share := backtrack(gains_enough, longest)):
            return None
        weight = np.maximum(weight + share * step, 0)
        kept = (weight > 0) | (np.arange(len(weight)) < self.known)
        return components._replace(weight=weight / weight.sum()).take(kept)
