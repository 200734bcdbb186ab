"""A search for the posterior's modes over k and the structures, by splitting, adding and removing components.

It runs before any chain does, like greedy EM (Verbeek, Vlassis & Kröse 2003) and split-and-merge
EM (Ueda et al. 2000). Its modes only become starts and proposals, so it cannot change the posterior.
"""

import math
import time
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from unmix.numerics.arrays import Array
from unmix.numerics.compiling import compiled
from unmix.numerics.vectormath import vlog
from unmix.priors.components import OWN
from unmix.samplers.reversible_jump.modes import Mode, component_likelihoods, find_mode
from unmix.samplers.reversible_jump.state import Model, workspace

PLAUSIBLE = 9.0
"""How far a mode's log evidence may be below the best, if it is to be proposed."""

_HOPELESS = 3 * PLAUSIBLE  # below the best of a descent
_MOST_PROPOSED = 8
_LEAST_GAIN = 3.0  # in log-likelihood
_SAME_MODE = 0.3  # in log posterior
_SHARES_TRIED = np.array([3e-4, 2e-3, 1e-2, 0.05, 0.2])  # for a component that is added
_SPLIT = (0.65, 0.325)  # of the gap that the split move proposes; and the fall in log spread
_SHAPED_SPLIT = (0.85, 0.6)  # a learned shape may have edges, at which its halves should meet
MOST_SURPLUS = 2
_MOST_PLAIN_SURPLUS = 4  # on the way to several plain components, fewer may all overlap
_MOST_GROWTH = 3
_RESTRUCTURED_AT = {*range(11), 12, 15, 19, 24, 30, 38, 48, 60}
"""The k at which a step tries every structure. Among many components, one more seldom changes the best."""
_FORBIDDEN = 100.0  # in log prior for each row, and for each component fewer than the prior allows


class Search:
    """The modes found so far.

    `seeds` has a row for each component that might be added. `surplus` says how many of a mode's components
    only refine others; a mode with several such is not grown further. Past the `deadline`, which is a run's,
    the search only grows to a k that the prior allows.
    """

    def __init__(
        self,
        model: Model,
        seeds: Array,
        rng: np.random.Generator,
        surplus: Callable[[Mode], int] = lambda _: 0,
        deadline: float = math.inf,
    ) -> None:
        self.model, log_p_k = model, model.prior.log_p_k.copy()
        self._least = int(np.isfinite(log_p_k).argmax())
        log_p_k[: self._least] = _FORBIDDEN * (1 + model.likelihood.weighed_rows) * np.arange(-self._least, 0)
        self._relaxed = Model(model.likelihood, model.prior._replace(log_p_k=log_p_k))
        self._work, self._rng, self._surplus = workspace(model), rng, surplus
        self._seeds, self._seed_likelihoods = seeds, component_likelihoods(model, self._work, seeds)
        self._most, self._structures = model.most_components, range(len(model.prior.kinds))
        self._visited: set[tuple[str, Mode]] = set()
        self._deadline = deadline
        self.modes: list[Mode] = []

    @property
    def best(self) -> Mode:
        return max(self.modes, key=_evidence)

    @property
    def plausible(self) -> list[Mode]:
        """The best modes, best first. One that fits hardly better than a smaller one is left to births."""
        modes = [mode for mode in self.modes if mode.k >= self._least]
        fits = [
            mode
            for mode in modes
            if all(
                mode.log_likelihood > other.log_likelihood + _LEAST_GAIN
                or mode.evidence > other.evidence + _LEAST_GAIN
                for other in modes
                if other.k < mode.k and other.structure == mode.structure
            )
        ]
        ranked = sorted(fits, key=_evidence, reverse=True)
        return [mode for mode in ranked[:_MOST_PROPOSED] if mode.evidence >= ranked[0].evidence - PLAUSIBLE]

    def add(self, theta: Array, structure: int) -> Mode:
        found = find_mode(self._relaxed, self._work, theta, structure)
        for mode in self.modes:
            gap = mode.log_likelihood + mode.log_prior - found.log_likelihood - found.log_prior
            if (mode.k, mode.structure) == (found.k, structure) and abs(gap) < _SAME_MODE:
                return mode
        self.modes.append(found)
        return found

    def explore(self, starts: Iterable[Array]) -> None:
        """Go down and up in k from each start, under the first structure, and then from the best mode.

        Growing is slow, so a start is passed over once the best mode has many more components.
        """
        for theta in starts:
            if len(theta) - 1 <= self._most and not (self.modes and self.best.k > len(theta) + _MOST_GROWTH):
                start = self.add(theta, 0)
                self._descend(self._restructured(start))
                self._ascend(start)
        self.settle()

    def widened(self, model: Model, narrowed: Callable[[Mode], Mode]) -> "Search":
        """A search of a model that has further columns, from these modes with 0 in them.

        `narrowed` turns a mode of that model into one of this.
        """
        padding = [(0, 0), (0, model.likelihood.columns - self.model.likelihood.columns)]
        search = Search(
            model,
            np.pad(self._seeds, padding),
            self._rng,
            lambda m: self._surplus(narrowed(m)),
            self._deadline,
        )
        for mode in self.plausible:
            search.add(np.pad(mode.theta, padding), mode.structure)
        search.settle()
        return search

    def keep_structures(self, count: int) -> None:
        """Go on with a model that has only its first `count` structures."""
        kinds, log_p = self.model.prior.kinds[:count], self.model.prior.log_p_structure[:count]
        self.model, self._relaxed = (
            Model(likelihood, prior._replace(kinds=kinds, log_p_structure=log_p))
            for likelihood, prior in (self.model, self._relaxed)
        )
        self._structures, self.modes = range(count), [mode for mode in self.modes if mode.structure < count]

    def settle(self) -> None:
        """Try the neighbours of the best mode until none is better.

        Two steps up and one down reach an uneven division of a component, which no single split does.
        """
        best = None
        while best is not self.best:
            best = self.best
            self._descend(self._restructured(best))
            self._ascend(self.best)
            if any(mode.k == self.best.k + 2 for mode in self.modes):
                self._descend(self._best_with(self.best.k + 2))

    def _is_first_visit(self, purpose: str, mode: Mode) -> bool:
        is_first = (purpose, mode) not in self._visited
        self._visited.add((purpose, mode))
        return is_first and (time.monotonic() < self._deadline or (purpose == "up" and mode.k < self._least))

    def _is_padded(self, mode: Mode) -> bool:
        """Whether two components fewer fit as well. Laplace's approximation flatters copies of one."""
        smaller = (
            m for m in self.modes if self._least <= m.k <= mode.k - 2 and m.structure == mode.structure
        )
        return any(other.log_likelihood + _LEAST_GAIN > mode.log_likelihood for other in smaller)

    def _best_with(self, k: int) -> Mode:
        return max((mode for mode in self.modes if mode.k == k), key=_evidence)

    def _restructured(self, mode: Mode) -> Mode:
        """The best mode with as many components, once this one has been tried under every structure."""
        if self._is_first_visit("structures", mode):
            latest = mode
            for structure in self._structures:
                if structure != mode.structure:
                    latest = self.add((latest if structure > mode.structure else mode).theta, structure)
                    self._visited.add(("structures", latest))
        return self._best_with(mode.k)

    def _after_step(self, mode: Mode) -> Mode:
        """The best mode with as many components, which a step up or down in k has just reached."""
        return self._restructured(mode) if mode.k in _RESTRUCTURED_AT else self._best_with(mode.k)

    def _descend(self, mode: Mode) -> None:
        highest = mode.evidence
        while mode.k > 1 and self._is_first_visit("down", mode):
            smaller = max((self.add(theta, mode.structure) for theta in self._smaller(mode)), key=_evidence)
            smaller = self._after_step(smaller)
            least = max(mode.evidence - PLAUSIBLE, highest - _HOPELESS)
            if smaller.evidence < least and not self._surplus(smaller):
                return
            mode, highest = smaller, max(highest, smaller.evidence)

    def _ascend(self, mode: Mode) -> None:
        """Grow the best mode at each k. The first structure is followed too, while it may catch up."""
        plain = mode if mode.structure == 0 else None
        leader: Mode | None = self._best_with(mode.k)
        for k in range(mode.k + 1, self._most + 1):
            limits = {leader: MOST_SURPLUS, plain: _MOST_PLAIN_SURPLUS}
            parents = [mode for mode, limit in limits.items() if mode and self._surplus(mode) < limit]
            found = [
                self.add(theta, parent.structure)
                for parent in parents
                if not self._is_padded(parent) and self._is_first_visit("up", parent)
                for theta in self._larger(parent)
            ]
            if not found:
                return
            larger, best = self._after_step(max(found, key=_evidence)), self.best.evidence
            leader = larger if larger.evidence > best - PLAUSIBLE / 3 else None
            if plain:
                before = plain.evidence
                plain = max(
                    (m for m in self.modes if (m.k, m.structure) == (k, 0)), key=_evidence, default=None
                )
                plain = plain if plain and plain.evidence + 2 * (plain.evidence - before) > best else None

    def _units(self, mode: Mode) -> Array:
        """Components x columns: the gap that a split would make in each own parameter."""
        columns, theta = self.model.prior.columns, mode.theta[1:]
        widths = np.hypot(np.exp(theta[:, columns["spread_column"]]), columns["blur"])
        is_own = self.model.prior.kinds[mode.structure] == OWN
        return np.where(columns["spread_column"] > 0, widths, 1.0) * columns["split"] * is_own

    def _smaller(self, mode: Mode) -> Iterator[Array]:
        """Without the lightest component, and with the two nearest merged."""
        theta, shares, units = mode.theta, mode.shares, self._units(mode)
        if mode.k > 2:
            yield np.delete(theta, 1 + shares.argmin(), axis=0)
        scale = units[:, np.newaxis] + units
        gaps = np.divide(theta[1:, np.newaxis] - theta[1:], scale, out=np.zeros_like(scale), where=scale > 0)
        locations = self.model.likelihood.locations
        gaps = gaps[..., locations] if units[:, locations].any() else gaps
        distances = np.square(gaps).sum(axis=2) + np.diag(np.full(mode.k, np.inf))
        pair = np.array(np.unravel_index(distances.argmin(), distances.shape))
        merged, u = theta.copy(), shares[pair] / shares[pair].sum()
        merged[1 + pair[0]] = u @ theta[1 + pair]
        merged[1 + pair[0], 0] = np.logaddexp(*theta[1 + pair, 0])
        for a, spread in enumerate(self.model.prior.columns["spread_column"]):
            if spread and units[0, spread]:
                variance = (
                    u @ np.exp(2 * theta[1 + pair, spread]) + u.prod() * np.ptp(theta[1 + pair, a]) ** 2
                )
                merged[1 + pair[0], spread] = math.log(variance) / 2
        yield np.delete(merged, 1 + pair[1], axis=0)

    def _larger(self, mode: Mode) -> Iterator[Array]:
        """With the seed that helps most, and with the largest component or that seed's neighbour split."""
        theta, units, columns = mode.theta, self._units(mode), self.model.prior.columns
        gains = _gains(self._seed_likelihoods, mode.total, self.model.likelihood.counts, _SHARES_TRIED)
        seed, share = np.unravel_index(gains.argmax(), gains.shape)
        newcomer = self._seeds[seed].copy()
        newcomer[0] = math.log(_SHARES_TRIED[share])
        yield np.vstack([theta, newcomer])

        is_location = np.isin(np.arange(len(columns)), self.model.likelihood.locations)
        gaps = np.divide(theta[1:] - newcomer, units, out=np.zeros_like(units), where=units > 0)
        sizes = mode.shares * np.where(is_location & (units > 0), units, 1.0).prod(axis=1)
        for j in {int(sizes.argmax()), int(np.square(gaps[:, is_location]).sum(axis=1).argmin())}:
            direction = self._rng.choice([-0.5, 0.5], len(columns)) * (
                is_location if units[j, is_location].any() else 1
            )
            gap, narrowing = _SHAPED_SPLIT if mode.structure and j == sizes.argmax() else _SPLIT
            halves = theta[1 + j] + np.outer([-1, 1], gap * direction * units[j])
            halves[:, 0] -= math.log(2)
            halves[:, np.setdiff1d(columns["spread_column"], 0)] -= narrowing
            yield np.vstack([np.delete(theta, 1 + j, axis=0), halves])


def _evidence(mode: Mode) -> float:
    return mode.evidence


@compiled
def _gains(likelihoods: Array, total: Array, count: Array, weights: Array) -> Array:
    """Seeds x weights: the gain in log-likelihood from adding that seed with that weight."""
    gains, ratio = np.empty((len(likelihoods), len(weights))), np.empty(len(total))
    for seed in range(len(likelihoods)):
        for i in range(len(total)):
            ratio[i] = min(likelihoods[seed, i] / total[i], 1e300)
        for m in range(len(weights)):
            gain = 0.0
            for i in range(len(total)):
                gain += count[i] * vlog(1 + weights[m] * ratio[i])
            gains[seed, m] = gain
    return gains
