"""What mixtures say about rows in the user's units. Posteriors and point estimates both use this."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from unmix.base.columns import as_vector
from unmix.base.observations import Array, Intervals, Observations
from unmix.model.kernels.interface import Kernel, Link
from unmix.model.working import to_working, working_ends, working_side
from unmix.results.univariate.mixtures import Mixtures, interpolated, log_mixtures

_CELLS = 1 << 21  # values held at once


def as_points(x: ArrayLike) -> Array:
    """Points at which to evaluate a function, in their own shape. A table's one column is flattened."""
    if isinstance(x, int | float | np.number):
        return np.array(x, float)
    if np.size(x) == 0:
        return np.empty(0)
    return as_vector(x, allow_infinite=True)


@dataclass(frozen=True)
class Predictor:
    """`side` is the error, exposure or trials of a new row, on the working scale.

    With `truncated`, densities and samples are of the values that could be seen.
    """

    kernel: Kernel
    side: float
    truncated: tuple[float, float] | None

    def with_side(self, side: float) -> "Predictor":
        kernel = self.kernel.with_errors() if self.kernel.link == Link.SHIFT else self.kernel
        return Predictor(kernel, side, self.truncated)

    def logpdf(self, mixtures: Mixtures, x: Array) -> Array:
        """Points x mixtures."""
        kernel, (low, high) = self.kernel, self.truncated or (-math.inf, math.inf)
        possible = np.isfinite(x) & (x >= low) & (x <= high)
        if kernel.link != Link.SHIFT:
            possible &= (x >= 0) & (x == np.round(x)) & ((x <= self.side) | (kernel.link == Link.LOG_RATE))
        elif kernel.on_log_scale:
            possible &= x >= 0
        working = to_working(kernel, np.maximum(x[possible], 1e-300) if kernel.on_log_scale else x[possible])

        def on_working_scale(points: Array) -> Array:
            return log_mixtures(kernel, mixtures, points, 0.0, self.side).T

        constant = kernel.log_constant(working, np.array(self.side)) - (working if kernel.on_log_scale else 0)
        out = np.where(np.isnan(x), np.nan, -np.inf)[:, np.newaxis].repeat(len(mixtures.weight), axis=1)
        out[possible] = interpolated(on_working_scale, working) + np.reshape(constant, (-1, 1))
        return out

    def cdf(self, mixtures: Mixtures, x: Array) -> Array:
        """Points x mixtures."""
        low, high = self.truncated or (-math.inf, math.inf)
        edge = 0.0 if self.kernel.on_log_scale or self.kernel.link != Link.SHIFT else -math.inf
        is_count = self.kernel.link != Link.SHIFT
        high = min(high, self.side) if self.kernel.link == Link.LOG_ODDS else high
        inside = ((x >= max(low, edge)) if is_count else (x > max(low, edge))) & (x < high)

        def below(points: Array) -> Array:
            start, width = working_ends(self.kernel, np.full(len(points), low - 0.5 * is_count), points)
            return np.exp(log_mixtures(self.kernel, mixtures, start, width, self.side).T)

        out = np.where(np.isnan(x), np.nan, x >= high)[:, np.newaxis].repeat(len(mixtures.weight), axis=1)
        if inside.any():
            out[inside] = np.clip(
                (below if is_count else lambda at: interpolated(below, at))(x[inside]), 0, 1
            )
        return out

    def seen(self, mixtures: Mixtures) -> Mixtures:
        """The mixtures with their weights divided by the chance of being seen, as `logpdf` and `cdf` need."""
        if self.truncated is None:
            return mixtures
        log_chance = self._log_chance_seen(mixtures)
        return mixtures._replace(weight=mixtures.weight * np.exp(np.minimum(-log_chance, 700)))

    def _log_chance_seen(self, mixtures: Mixtures) -> Array:
        start, width = working_ends(self.kernel, *np.array(self.truncated, float)[:, np.newaxis])
        if not np.isfinite(start[0]):
            return np.zeros((len(mixtures.weight), 1))
        return log_mixtures(self.kernel, mixtures, start, width, self.side)

    def membership(self, mixtures: Mixtures, x: "ArrayLike | Intervals", side: Array | None) -> Array:
        """Rows x components, averaged over mixtures that line up. A missing row gets the weights."""
        kernel = self.kernel if side is None else self.with_side(0.0).kernel
        lower = as_points(x.lower if isinstance(x, Intervals) else x).reshape(-1)
        upper = as_points(x.upper).reshape(-1) if isinstance(x, Intervals) else lower
        start, width = working_ends(self.kernel, lower, upper)
        sides = (
            np.full(1, self.side)
            if side is None
            else working_side(self.kernel, Observations(lower, upper, side))
        )
        usable = np.isfinite(start) & ~np.isnan(width) & ~np.isnan(sides)
        count, k = mixtures.weight.shape
        components, step = mixtures.apart(), max(1, _CELLS // (count * k))

        def shares(*columns: Array | float) -> Array:
            table, parts = np.broadcast_arrays(*columns), [np.empty((0, k))]
            for first in range(0, len(table[0]), step):
                logs = log_mixtures(kernel, components, *(column[first : first + step] for column in table))
                logs = logs.reshape(count, k, -1)
                odds = np.exp(logs - logs.max(axis=1, keepdims=True))
                parts.append((odds / odds.sum(axis=1, keepdims=True)).mean(axis=0).T)
            return np.concatenate(parts)

        out = np.tile(mixtures.weight.mean(axis=0), (len(start), 1))
        if side is None and upper is lower:
            out[usable] = np.clip(interpolated(lambda at: shares(at, 0.0, self.side), start[usable]), 0, 1)
        else:
            out[usable] = shares(start[usable], width[usable], np.broadcast_to(sides, len(start))[usable])
        return out

    def sample(self, mixtures: Mixtures, size: int, seed: int | None) -> Array:
        """Values from the mixtures' average, in random order."""
        if not (isinstance(size, int | np.integer) and size >= 0):
            raise ValueError(f"size must be a whole number, 0 or more, not {size!r}.")
        rng = np.random.default_rng(seed)
        weight, location, spread = (array[mixtures.weight > 0] for array in self.seen(mixtures))
        low, high = self.truncated or (-math.inf, math.inf)
        if weight.sum() / len(mixtures.weight) * size > 1e9:
            raise ValueError("So little of the population can be seen that sampling it would take too long.")
        kept = np.empty(0)
        while len(kept) < size:
            wanted = math.ceil((size - len(kept)) * weight.sum() / len(mixtures.weight))
            chosen = rng.choice(len(weight), min(wanted, max(size, _CELLS)), p=weight / weight.sum())
            values = self.kernel.sample(
                rng, location[chosen], spread[chosen], np.full(len(chosen), self.side)
            )
            with np.errstate(over="ignore"):
                values = np.exp(values) if self.kernel.on_log_scale else values
            kept = np.append(kept, values[(values >= low) & (values <= high)])
        return kept[:size]
